# `kedro run --pipeline study` runs all of these; `--params run_studies=selection` picks one.
# A study lists named `variants`, or a `grid` of values, or both.

studies:
  selection:
    grid:
      selection.method: [forest, mutual_information, elimination]

  recipe: # of the network: run it with `--params estimators=network`, or the others hide the differences
    variants:
      default: {}
      one explicit step: {network.explicit_steps: 1}
      two explicit steps: {network.explicit_steps: 2}
      no contraction bound: {network.contraction: false}
      no health indices: {inputs.health_index: false}
      no slopes: {inputs.slopes: false}
      no resampled lives: {resampling.enabled: false}
      no mixing of units: {resampling.mix: 0}
      no late or faulty lives: {resampling.late: 0, resampling.faulty: 0}
      AdamW for every weight: {training.optimiser: adamw}
      point output: {network.output: point}
      one calibration cluster: {uncertainty.clusters: 1}
      window of 15 rows: {inputs.kind: window, inputs.channels: sensors, resampling.enabled: false}
