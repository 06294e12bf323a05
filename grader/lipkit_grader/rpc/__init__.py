"""Remote procedure calls from the test process to the student's process.

A test works with the student's functions as if they were local. `client.RpcClient` turns each
operation into a request, and `server.RpcServer` performs it in the student's process. Plain data
is copied (`serialization`). Any other object stays in the process that created it, and the other
process gets a proxy or a callback stub.

Each message is a JSON object. The values marked * are encoded by `serialization.encode_value`.

request, from the client
    {"operation": name, "operands": *tuple}, and "timeout_seconds" if it starts a part of a check,
    and "overrides" (*) or "capture_output" if the test has changed its `shared_context`
callback request, from the server while it handles a request
    {"callback": *(callback_id, args, kwargs)}
reply to either
    {"value": *result}, {"crash": fields of a `CrashReport`} or {"timed_out": true};
    from the server, also "output" if it was captured; from the client, {"mock": true} for a mock
"""
