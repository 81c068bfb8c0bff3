"""A gRPC server in front of a daemon, for a test to act at one call or to change its answers."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from programs import api

SERVICE = api.DESCRIPTOR.services_by_name["BenchmarkService"]


class Relay:
    """`before` gets each call's name. `change` gets each response, and may edit it."""

    def __init__(self, daemon, before=lambda name: None, change=lambda response: None):
        self.stub, self.before, self.change = daemon.stub(), before, change
        handlers = {method.name: self.handler(method) for method in SERVICE.methods}
        self.server = grpc.server(
            ThreadPoolExecutor(8),
            [grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)],
        )
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"

    def __enter__(self):
        self.server.start()
        return self

    def __exit__(self, *error):
        self.server.stop(None).wait()

    def handler(self, method):
        streams = method.name in ("WatchRun", "ExecuteRun")

        def responses(request, context):
            self.before(method.name)
            call = getattr(self.stub, method.name)
            pending = call(request) if streams else call.future(request)
            context.add_callback(pending.cancel)
            for response in pending if streams else [pending.result()]:
                self.change(response)
                yield response.SerializeToString()

        parse = getattr(api, method.input_type.name).FromString
        if streams:
            return grpc.unary_stream_rpc_method_handler(responses, parse)
        return grpc.unary_unary_rpc_method_handler(lambda *call: next(responses(*call)), parse)
