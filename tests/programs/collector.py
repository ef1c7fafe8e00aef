"""An OpenTelemetry collector on loopback. It prints its URL, and writes each span that it decodes to ./spans, as JSON.

The first part of a path says how it behaves: v1 takes all, picky refuses one span, broken fails, and slow never
answers. It ends with its standard input.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The linters' environment does not have these.
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as service  # type: ignore[import-not-found]
from opentelemetry.proto.common.v1.common_pb2 import AnyValue  # type: ignore[import-not-found]


def value_of(value: AnyValue) -> object:
    kind = value.WhichOneof("value")
    return [value_of(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


class Collector(BaseHTTPRequestHandler):
    def keep(self, request: service.ExportTraceServiceRequest) -> None:
        with open("spans", "a") as out:
            for group in request.resource_spans:
                for span in (span for scope in group.scope_spans for span in scope.spans):
                    line = {pair.key: value_of(pair.value) for pair in [*group.resource.attributes, *span.attributes]}
                    line |= {key: getattr(span, key).hex() for key in ("trace_id", "span_id", "parent_span_id")}
                    line |= {"name": span.name, "start": span.start_time_unix_nano, "end": span.end_time_unix_nano}
                    line |= {
                        "kind": span.SpanKind.Name(span.kind),
                        "failed": span.status.code == span.status.STATUS_CODE_ERROR,
                    }
                    line |= {"path": self.path, "type": self.headers["Content-Type"], "key": self.headers["Key"]}
                    print(json.dumps(line), file=out)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        manner = self.path.split("/")[1]
        if manner == "slow":
            threading.Event().wait()
        self.keep(service.ExportTraceServiceRequest.FromString(body))
        reply = service.ExportTraceServiceResponse()
        reply.partial_success.rejected_spans = int(manner == "picky")
        reply.partial_success.error_message = "a message that is longer than what is kept of a reply"
        self.send_response(503 if manner == "broken" else 200)
        self.end_headers()
        self.wfile.write(reply.SerializeToString())

    def log_message(self, *_: object) -> None:
        pass


def main() -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"http://127.0.0.1:{server.server_port}", flush=True)
    sys.stdin.read()


if __name__ == "__main__":
    main()
