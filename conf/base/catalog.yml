# One entry serves every fleet. The types are kedro-datasets' own, wrapped so that a killed run tears no file.
# globals.yml says where the outputs go. docs/extending.md has examples of entries of your own.

# Inputs: the files that a fleet's `data` parameters name. An entry such as `pumps.readings` takes the place of one.

"{fleet}.readings":
  type: deq_rul.integrations.datasets.FleetTable
  part: readings
  metadata: {kedro-viz: {layer: raw}}

"{fleet}.test_readings":
  type: deq_rul.integrations.datasets.FleetTable
  part: test_readings
  metadata: {kedro-viz: {layer: raw}}

"{fleet}.in_service_readings":
  type: deq_rul.integrations.datasets.FleetTable
  part: in_service_readings
  metadata: {kedro-viz: {layer: raw}}

"{fleet}.log":
  type: deq_rul.integrations.datasets.FleetTable
  part: log
  metadata: {kedro-viz: {layer: raw}}

"{fleet}.attributes":
  type: deq_rul.integrations.datasets.FleetTable
  part: attributes
  metadata: {kedro-viz: {layer: raw}}

# Outputs of the stages.

"{fleet}.info":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/02_intermediate/{fleet}/info.json
  credentials: ${globals:credentials}
  record: deq_rul.fleet.info.FleetInfo
  metadata: {kedro-viz: {layer: intermediate}}

"{fleet}.train":
  type: deq_rul.integrations.datasets.LivesFile
  filepath: ${globals:data}/02_intermediate/{fleet}/train.parquet
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: intermediate}}

"{fleet}.test":
  type: deq_rul.integrations.datasets.LivesFile
  filepath: ${globals:data}/02_intermediate/{fleet}/test.parquet
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: intermediate}}

"{fleet}.preprocessor":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/03_primary/{fleet}/preprocessor.json
  credentials: ${globals:credentials}
  record: deq_rul.features.preprocessing.Preprocessor
  metadata: {kedro-viz: {layer: primary}}

"{fleet}.labelled":
  type: deq_rul.integrations.datasets.Parquet
  filepath: ${globals:data}/03_primary/{fleet}/labelled.parquet
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: primary}}

"{fleet}.featuriser":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/04_feature/{fleet}/featuriser.json
  credentials: ${globals:credentials}
  record: deq_rul.features.featuriser.Featuriser
  metadata: {kedro-viz: {layer: feature}}

"{fleet}.monitor":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/04_feature/{fleet}/monitor.json
  credentials: ${globals:credentials}
  record: deq_rul.monitoring.monitor.Monitor
  metadata: {kedro-viz: {layer: feature}}

"{fleet}.importances":
  type: deq_rul.integrations.datasets.Csv
  filepath: ${globals:data}/04_feature/{fleet}/importances.csv
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: feature}}

"{fleet}.trained":
  type: deq_rul.integrations.datasets.TrainedFile
  filepath: ${globals:data}/05_training/{fleet}/estimators.safetensors
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: training}}

"{fleet}.curves":
  type: deq_rul.integrations.datasets.Csv
  filepath: ${globals:data}/05_training/{fleet}/curves.csv
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: training}}

"{fleet}.held_out_estimates":
  type: deq_rul.integrations.datasets.Parquet
  filepath: ${globals:data}/05_training/{fleet}/held_out_estimates.parquet
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: estimates}}

"{fleet}.model":
  type: deq_rul.integrations.datasets.Model
  filepath: ${globals:data}/06_models/{fleet}
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: model}}

"{fleet}.held_out_scored":
  type: deq_rul.integrations.datasets.Parquet
  filepath: ${globals:data}/07_model_output/{fleet}/held_out.parquet
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.scored":
  type: deq_rul.integrations.datasets.Parquet
  filepath: ${globals:data}/07_model_output/{fleet}/all_rows.parquet
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.predictions":
  type: deq_rul.integrations.datasets.Csv
  filepath: ${globals:data}/07_model_output/{fleet}/predictions.csv
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.in_service":
  type: deq_rul.integrations.datasets.Csv
  filepath: ${globals:data}/07_model_output/{fleet}/in_service.csv
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: model_output}}

"{fleet}.drivers":
  type: deq_rul.integrations.datasets.Parquet
  filepath: ${globals:data}/08_reporting/{fleet}/drivers.parquet
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.metrics":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/08_reporting/{fleet}/metrics.json
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.{name}_table":
  type: deq_rul.integrations.datasets.Csv
  filepath: ${globals:data}/08_reporting/{fleet}/{name}.csv
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.{name}_figure":
  type: deq_rul.integrations.datasets.Png
  filepath: ${globals:data}/08_reporting/{fleet}/{name}.png
  credentials: ${globals:credentials}
  save_args: {pil_kwargs: {compress_level: 3}}
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.{name}_result":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/08_reporting/{fleet}/{name}.json
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.report":
  type: deq_rul.integrations.datasets.File
  filepath: ${globals:data}/08_reporting/{fleet}/report.html
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.plan_report":
  type: deq_rul.integrations.datasets.File
  filepath: ${globals:data}/08_reporting/{fleet}/plan.html
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

"{fleet}.results":
  type: deq_rul.integrations.datasets.Archive
  filepath: ${globals:data}/08_reporting/{fleet}/results.zip
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

# Every fleet that has results, side by side.

all_results:
  type: deq_rul.integrations.datasets.Archives
  filepath: ${globals:data}/08_reporting
  credentials: ${globals:credentials}
  member: results.zip
  metadata: {kedro-viz: {layer: reporting}}

summary:
  type: deq_rul.integrations.datasets.Csv
  filepath: ${globals:data}/08_reporting/summary.csv
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

report:
  type: deq_rul.integrations.datasets.File
  filepath: ${globals:data}/08_reporting/report.html
  credentials: ${globals:credentials}
  metadata: {kedro-viz: {layer: reporting}}

# What each stage's outputs were made from.

"{fleet}.{stage}_settings":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/02_intermediate/{fleet}/settings/{stage}.json
  credentials: ${globals:credentials}

"{fleet}.{node}_stamp":
  type: deq_rul.integrations.datasets.Json
  filepath: ${globals:data}/02_intermediate/{fleet}/stamps/{node}.json
  credentials: ${globals:credentials}
  record: deq_rul.integrations.stamps.Stamp

# The newest version in MLflow's registry, as a pyfunc, for nodes and notebooks of your own.

"{fleet}.registered_model":
  type: kedro_mlflow.io.models.MlflowModelRegistryDataset
  model_name: ${globals:registry_prefix}{fleet}
