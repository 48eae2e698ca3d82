# Any key of docs/configuration.md can be set here for all fleets, or under per_fleet for one.
# Unset keys take the default recipe's values. A misspelt key is an error, and keys of your own are welcome.

fleets: [FD001, FD002, FD003, FD004]
seed: 0

per_fleet:
  FD001: &cmapss
    horizon: 125
    data:
      addresses: # tried in turn, once, if the files are neither in data/01_raw nor at CMAPSS_SOURCE
        - https://data.nasa.gov/docs/legacy/CMAPSSData.zip
        - https://zenodo.org/records/15346912/files/CMAPSSData.zip?download=1
        - https://phm-datasets.s3.amazonaws.com/NASA/6.+Turbofan+Engine+Degradation+Simulation+Data+Set.zip
  FD002: *cmapss
  FD003: *cmapss
  FD004: *cmapss
