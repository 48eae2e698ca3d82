# The network and training that the paper's authors ran: see docs/paper.md.
preprocessing: {beta: 0.98, screen: false}
selection: {threshold: 1.0e-3, trees: 50, rows: 20000}
inputs: {kind: window, window: 15, channels: cycles, skip: 10}
resampling: {enabled: false}
network: {cell: paper, channels: null, head: null, dropout: 0.5, output: point}
solver: {forward: anderson, backward: anderson, memory: 5, tolerance: 1.0e-4, max_steps: 200}
training:
  {members: 1, folds: 5, epochs: 35, batch: 256, optimiser: adamw, learning_rate: 1.0e-3, weight_decay: 0, halve_every: 10}
uncertainty: {passes: 100, symmetric: true, clusters: 8, min_units: 10}
estimators: [network]
