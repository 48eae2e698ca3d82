# One entry serves every fleet. deq_rul.integrations.datasets saves each file atomically.

"{fleet}.origin":
  type: deq_rul.integrations.datasets.Json
  filepath: data/02_intermediate/{fleet}/origin.json
  record: deq_rul.fleet.info.FleetInfo
  metadata: {kedro-viz: {layer: intermediate}}

"{fleet}.train":
  type: deq_rul.integrations.datasets.LivesFile
  filepath: data/02_intermediate/{fleet}/train.parquet
  metadata: {kedro-viz: {layer: intermediate}}

"{fleet}.test":
  type: deq_rul.integrations.datasets.LivesFile
  filepath: data/02_intermediate/{fleet}/test.parquet
  metadata: {kedro-viz: {layer: intermediate}}

"{fleet}.preprocessor":
  type: deq_rul.integrations.datasets.Json
  filepath: data/03_primary/{fleet}/preprocessor.json
  record: deq_rul.features.preprocessing.Preprocessor
  metadata: {kedro-viz: {layer: primary}}

"{fleet}.labelled":
  type: deq_rul.integrations.datasets.Parquet
  filepath: data/03_primary/{fleet}/labelled.parquet
  metadata: {kedro-viz: {layer: primary}}

"{fleet}.featuriser":
  type: deq_rul.integrations.datasets.Json
  filepath: data/04_feature/{fleet}/featuriser.json
  record: deq_rul.features.featuriser.Featuriser
  metadata: {kedro-viz: {layer: feature}}

"{fleet}.importances":
  type: deq_rul.integrations.datasets.Csv
  filepath: data/04_feature/{fleet}/importances.csv
  metadata: {kedro-viz: {layer: feature}}

"{fleet}.ensemble":
  type: deq_rul.integrations.datasets.EnsembleFile
  filepath: data/05_training/{fleet}/ensemble.safetensors
  metadata: {kedro-viz: {layer: training}}

"{fleet}.curves":
  type: deq_rul.integrations.datasets.Csv
  filepath: data/05_training/{fleet}/curves.csv
  metadata: {kedro-viz: {layer: training}}

"{fleet}.held_out_estimates":
  type: deq_rul.integrations.datasets.Parquet
  filepath: data/05_training/{fleet}/held_out_estimates.parquet
  metadata: {kedro-viz: {layer: estimates}}

"{fleet}.test_estimates":
  type: deq_rul.integrations.datasets.Parquet
  filepath: data/05_training/{fleet}/test_estimates.parquet
  metadata: {kedro-viz: {layer: estimates}}

"{fleet}.model":
  type: deq_rul.integrations.datasets.Model
  filepath: data/06_models/{fleet}
  metadata: {kedro-viz: {layer: model}}

"{fleet}.held_out_scored":
  type: deq_rul.integrations.datasets.Parquet
  filepath: data/07_model_output/{fleet}/held_out.parquet
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.scored":
  type: deq_rul.integrations.datasets.Parquet
  filepath: data/07_model_output/{fleet}/all_rows.parquet
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.predictions":
  type: deq_rul.integrations.datasets.Csv
  filepath: data/07_model_output/{fleet}/predictions.csv
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.in_service":
  type: deq_rul.integrations.datasets.Csv
  filepath: data/07_model_output/{fleet}/in_service.csv
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.drivers":
  type: deq_rul.integrations.datasets.Parquet
  filepath: data/08_reporting/{fleet}/drivers.parquet
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.metrics":
  type: deq_rul.integrations.datasets.Json
  filepath: data/08_reporting/{fleet}/metrics.json
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.{name}_table":
  type: deq_rul.integrations.datasets.Csv
  filepath: data/08_reporting/{fleet}/{name}.csv
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.{name}_figure":
  type: deq_rul.integrations.datasets.Png
  filepath: data/08_reporting/{fleet}/{name}.png
  metadata: {kedro-viz: {layer: reporting}}

summary:
  type: deq_rul.integrations.datasets.Csv
  filepath: data/08_reporting/summary.csv
  metadata: {kedro-viz: {layer: reporting}}

report:
  type: deq_rul.integrations.datasets.File
  filepath: data/08_reporting/report.html
  metadata: {kedro-viz: {layer: reporting}}
