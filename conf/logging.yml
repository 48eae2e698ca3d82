version: 1
disable_existing_loggers: false

formatters:
  plain:
    format: "%(asctime)s %(message)s"
    datefmt: "%H:%M:%S"

handlers:
  console:
    class: logging.StreamHandler
    formatter: plain

loggers:
  deq_rul: {level: INFO}
  kedro.runner: {level: INFO}

root:
  handlers: [console]
