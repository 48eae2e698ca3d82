# A small simulated fleet, for trying the pipeline with no download.
fleets: [DEMO]

per_fleet:
  DEMO:
    horizon: 120
    data: {simulated_units: 80}
    training: {steps: 250}
