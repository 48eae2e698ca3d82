"""Kedro pipelines for one fleet. The registry puts a copy of each in every fleet's namespace."""
