"""Fixed-point solvers and the implicit gradient. States are (member, state, sample) tensors."""
