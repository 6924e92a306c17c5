"""A trace collector on OpenTelemetry's own schemas. Prints its port, and then each span."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
)


class Collector(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            resource = {
                it.key: it.value.string_value for it in group.resource.attributes
            }
            for span in (span for scope in group.scope_spans for span in scope.spans):
                record = {
                    "path": self.path,
                    "key": self.headers["x-key"],
                    "service": resource["service.name"],
                    "name": span.name,
                    "trace": span.trace_id.hex(),
                    "span": span.span_id.hex(),
                    "parent": span.parent_span_id.hex(),
                    "nanos": span.end_time_unix_nano - span.start_time_unix_nano,
                    **{it.key: it.value.string_value for it in span.attributes},
                }
                print(json.dumps(record), flush=True)
        self.send_response(200)
        self.end_headers()


server = HTTPServer(("127.0.0.1", 0), Collector)
print(server.server_port, flush=True)
server.serve_forever()
