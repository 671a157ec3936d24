"""The YAML configuration file."""
