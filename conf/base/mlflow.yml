# kedro-mlflow's settings. Runs go to MLFLOW_TRACKING_URI if it is set, and otherwise to mlflow.db
# and mlruns/ in the project's root, where a bare `mlflow ui` finds them.
tracking:
  experiment:
    name: deq-rul
  run:
    nested: false # true leaks a run per node into the process's next Kedro session
  params:
    long_params_strategy: truncate
