"""Computes fib(8) with Ray on two cores, by tasks that submit tasks; prints one JSON line."""

import json
import os
import time

start = time.perf_counter()
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
import ray  # noqa: E402

ray.init(num_cpus=2, include_dashboard=False, log_to_driver=False,
         logging_level="ERROR", _node_ip_address="127.0.0.1")


@ray.remote
def fib(n):
    return n if n < 2 else sum(ray.get([fib.remote(n - 1), fib.remote(n - 2)]))


def seconds_for(n, expected):
    began = time.perf_counter()
    assert ray.get(fib.remote(n)) == expected
    return time.perf_counter() - began


seconds_for(1, 1)
first = seconds_for(8, 21)
whole = time.perf_counter() - start
print(json.dumps({"first": first, "again": seconds_for(8, 21), "whole": whole}))
ray.shutdown()
