version: 1
disable_existing_loggers: false

formatters:
  plain:
    format: "%(message)s"

handlers:
  console:
    class: logging.StreamHandler
    formatter: plain

# For Kedro's own account of each node and dataset, remove the `kedro.` lines and set `kedro: {level: INFO}`.
loggers:
  deq_rul: {level: INFO}
  kedro: {level: WARNING}
  kedro.io.data_catalog: {level: ERROR}
  kedro.runner: {level: ERROR}
  kedro.pipeline.node: {level: CRITICAL} # it logs each error, which is then raised and shown
  kedro_mlflow.framework: {level: ERROR}
  kedro_mlflow.config: {level: ERROR}
  kedro_viz: {level: ERROR}

root:
  handlers: [console]
