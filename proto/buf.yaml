version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore:
    - grpc
breaking:
  use:
    - FILE
  ignore:
    - gpuferry/worker
