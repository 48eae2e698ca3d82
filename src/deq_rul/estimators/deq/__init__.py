"""The network and its training. Tensors are (member, channel, ..., sample), samples last."""
