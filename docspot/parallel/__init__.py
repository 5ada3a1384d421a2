"""Parallel execution: processes analyze pages, and threads search them.

- `executor`: the `Executor` protocol, resource limits and worker errors.
- `worker`: one child process with time and memory limits.
- `memory`: recognizes out-of-memory errors.
- `process_pool`: the executor for one machine.
- `dask_executor`: the executor for a Dask cluster.
- `threads`: an ordered thread map, and limits on the threads that native libraries start.
"""
