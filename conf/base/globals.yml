# Change these in conf/local/globals.yml.
data: data # where every output goes: a folder, or a path such as s3://bucket/rul
credentials: null # the entry of credentials.yml that opens it
registry_prefix: "" # before each model's name in MLflow. Unity Catalog needs <catalog>.<schema>.
