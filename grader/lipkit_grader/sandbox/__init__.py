"""The processes in which a submission is executed and tested.

    grader process             client, server_process, session and resource_monitor
    └── fork server            fork_server: has done the slow imports, and holds no data
        ├── student process    student_worker: confines itself, then runs the notebook's cells
        │   └── snapshots      rpc.server: one fork for each test, which serves that test's calls
        └── test process       test_worker: runs the given cells and the tests

A session is one student process and one test process. Everything that the student process and its
snapshots send is untrusted; only the test process reports results. `protocol` lists the messages.
"""
