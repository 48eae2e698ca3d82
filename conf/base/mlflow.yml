# kedro-mlflow's settings. Runs go to MLFLOW_TRACKING_URI if it is set, and otherwise to mlflow.db
# and mlruns/ in the project's root, where `deq-rul compare` finds them.
tracking:
  experiment:
    name: deq-rul
    create_experiment_kwargs:
      tags: {mlflow.experimentKind: custom_model_development} # opens on the runs, not on GenAI traces
  run:
    nested: false # true leaks a run per node into the process's next Kedro session
  params:
    long_params_strategy: truncate
