"""Pools of processes, and leaving the interpreter, while threads are at work."""

import pytest

from tests.load.processes import output_of, posix_only


@posix_only
def test_pools_work_before_and_after_use_and_beside_busy_threads(tmp_path):
    program = """
        import multiprocessing
        x = np.arange(400_000, dtype="f")
        counters = [mg.Parameter(np.zeros(50_000), requires_grad=False) for _ in range(2)]
        shared = counters[0].numpy()

        @mg.jit
        def step(a):
            for counter in counters:
                counter += 1
            return a * 2 + mg.random.integers(1).astype("float32")

        def right(size):
            signal.alarm(60)
            whole = float(counters[0][-1]) == float(counters[1][-1])
            results = step(x[:size]), mg.asarray(x[:size]) * 2
            return whole and all(np.array_equal(each, x[:size] * 2) for each in results)

        def in_pool(method, workers):
            with multiprocessing.get_context(method).Pool(workers) as pool:
                print(all(pool.map_async(right, [len(x), 99] * workers, 2).get(60)))

        def keep_busy(sizes):
            while not done.is_set():
                step(x[: next(sizes)])
                mg.sin(mg.asarray(x))

        if __name__ == "__main__":
            import itertools
            in_pool("fork", 1)
            step(x)
            in_pool("fork", 2)
            done = threading.Event()
            warm, cold = itertools.repeat(len(x)), itertools.count(1)
            threads = [threading.Thread(target=keep_busy, args=[s]) for s in (warm, warm, cold)]
            [thread.start() for thread in threads]
            for _ in range(4):
                in_pool("fork", 2)
            done.set()
            [thread.join() for thread in threads]
            in_pool("spawn", 1)
    """
    assert output_of(program, tmp_path) == ["True"] * 7


@posix_only
def test_a_child_is_free_of_what_another_thread_was_in(tmp_path):
    """That thread stops in a user's kernel: once in folding a constant, once holding a state."""
    program = """
        entered, resume = threading.Semaphore(0), threading.Semaphore(0)
        def kernel(a):
            if threading.current_thread().name == "other":
                entered.release()
                resume.acquire()
            return a
        wait = mg.register_op(
            "wait", infer_shape=lambda a: a.shape, infer_dtype=lambda a: a.dtype, kernel=kernel
        )
        total = mg.Parameter(np.zeros(2), requires_grad=False)

        @mg.jit
        def step(a):
            total[...] += wait(a) + wait(mg.ones(2))

        (other := threading.Thread(target=step, args=[np.ones(2)], name="other")).start()
        while other.is_alive():
            if entered.acquire(timeout=0.01):
                if os.fork() == 0:
                    signal.alarm(20)
                    step(np.ones(2))
                    os._exit(total.numpy().tolist() != [2, 2])
                print(os.wait()[1])
                resume.release()
    """
    assert set(output_of(program, tmp_path)) == {"0"}


@pytest.mark.parametrize("work", ["nothing", "kernels", "one long kernel", "compiling"])
def test_the_interpreter_exits_cleanly_beside(tmp_path, work):
    program = """
        x = np.ones(1 << 20, "f")
        pairs = mg.jit(lambda a: mg.sin(a[:, None] * a).sum())
        pairs(x[:999])

        def forever():
            for count in range(1, 10**9):
                if sys.argv[1] == "compiling":
                    mg.jit(lambda a: sum(mg.tan(a + i) for i in range(count + 8)))(x[:9])
                else:
                    pairs(x[:3000] if sys.argv[1] == "kernels" else x)
                    mg.sin(mg.asarray(x))

        if sys.argv[1] != "nothing":
            threading.Thread(target=forever, daemon=True).start()
            time.sleep(0.2)
        print("done")
    """
    assert output_of(program, tmp_path, work) == ["done"]
