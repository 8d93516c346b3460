"""The fixtures that are parametrised behind those that a case names."""

TARGET = "harness_target"
VERSION = "harness_version"
