"""An ordered thread map, and limits on the threads that native libraries start."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from docspot.parallel.executor import resolve_worker_count

# docspot schedules all parallel work itself. Thread pools in libraries would oversubscribe the CPUs.
SINGLE_THREAD_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
}

_PREFETCH_PER_THREAD = 4  # items submitted ahead, so that one slow item leaves no thread idle


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None = None
) -> Iterator[Result]:
    """Yield `function(item)` for each of `items` in order, with bounded prefetching on `jobs` threads.

    With one job, `function` runs on the calling thread.
    """
    thread_count = resolve_worker_count(jobs)
    if thread_count == 1:
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    thread_pool = ThreadPoolExecutor(thread_count)
    try:
        for item in items:
            pending.append(thread_pool.submit(function, item))
            if len(pending) > _PREFETCH_PER_THREAD * thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        thread_pool.shutdown(cancel_futures=True)
