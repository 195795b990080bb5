"""Exercise a `ray: local` cluster, and write observations.json for test_cluster.py.

It must run in a network namespace without a route out. Its argument is a file with a Hub token.
"""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil

from langscout.core.devices import get_requested_device, use_device
from langscout.core.files import write_json
from langscout.errors import UserError
from langscout.execution.cluster import Cluster
from langscout.execution.store import Job, Store


def describe_worker(_):
    from huggingface_hub import get_token

    return {
        "home": str(Path.home()),
        "pid": os.getpid(),
        "hub_token": get_token(),
        "device": get_requested_device(),
    }


def raise_user_error(_):
    raise UserError("no such encoder")


def run_job(name, build):
    """Return the job's result, or the message of its `UserError`."""
    try:
        jobs = [(name, Job({"kind": name}, build))]
        [(_, entry, _)] = Cluster("local").run_jobs(Store(Path("store")), jobs)
    except UserError as error:
        return str(error)
    return entry.result


def declare_gpu_node_type(ray):
    """Publish the configuration of an autoscaler that can add GPU nodes."""
    from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig

    config = ClusterConfig(node_group_configs=[NodeGroupConfig(resources={"GPU": 1}, max_count=4)])
    gcs_client = ray._private.worker.global_worker.gcs_client
    gcs_client.report_cluster_config(config.SerializeToString())


def wait_for_pending_resources(ray):
    from ray.autoscaler.v2.sdk import get_cluster_resource_state

    gcs_client = ray._private.worker.global_worker.gcs_client
    for _ in range(600):
        if requests := get_cluster_resource_state(gcs_client).pending_resource_requests:
            return [dict(x.request.resources_bundle) for x in requests]
        time.sleep(0.1)
    return []


def interrupt_pending_job(ray):
    """Submit a job that no node can run, interrupt it as Ctrl-C does, and return its request.

    The job waits in the main thread: Ray aborts the process if a thread still waits at shutdown.
    """
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
    with ThreadPoolExecutor() as pool, suppress(KeyboardInterrupt):
        requests = pool.submit(wait_for_pending_resources, ray)
        requests.add_done_callback(lambda _: os.kill(os.getpid(), signal.SIGINT))
        run_job("gpu", describe_worker)
    return requests.result()


def main():
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    run_job("startup", lambda _: {})
    os.environ["HF_TOKEN"] = Path(sys.argv[1]).read_text()  # now, so that no worker inherits it
    import ray

    heads = [x for x in psutil.Process().children() if "dashboard" in " ".join(x.cmdline())]
    observations = {
        "driver_pid": os.getpid(),
        "worker": run_job("worker", describe_worker),
        "worker_error": run_job("failure", raise_user_error),
        "listening_addresses": [
            x.laddr.ip for x in psutil.net_connections() if x.status == "LISTEN"
        ],
        "heads_have_bootstrap_config": [
            Path(x.environ()["HOME"], "ray_bootstrap_config.yaml").exists() for x in heads
        ],
    }
    with use_device("cuda"):
        observations["cuda_error"] = run_job("cuda", describe_worker)
    declare_gpu_node_type(ray)
    with use_device("cpu"):
        observations["cpu_worker"] = run_job("cpu", describe_worker)
    observations["pending_resources"] = interrupt_pending_job(ray)
    write_json(Path("observations.json"), observations)


if __name__ == "__main__":
    main()
