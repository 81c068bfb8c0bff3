"""The stubs of the gRPC API. scripts/python_stubs.sh writes this folder."""
