"""Runs on a Dask cluster of two processes on the loopback address."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

import shapelearn as sl
from cohorts import make_perturbed_ellipsoids
from shapelearn.compute.cluster import map_shapes
from shapelearn.formats.meshes import write_mesh
from shapelearn.formats.registry import read_file


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def mesh_directory(tmp_path_factory):
    mesh_directory = tmp_path_factory.mktemp("meshes")
    for name, shape in make_perturbed_ellipsoids(8).items():
        write_mesh(mesh_directory / f"{name}.ply", shape.vertices, shape.faces)
    return mesh_directory


def count_executed_tasks(cluster):
    return sum(cluster.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_files_opened_by_workers_are_protected(cluster, tmp_path):
    (path := tmp_path / "only_on_worker.csv").write_text("x,y\n0,0\n1,7\n2,3\n")
    with sl.using_cluster(cluster.scheduler.address):
        list(map_shapes(read_file, [path]))
    with pytest.raises(sl.ShapelearnError, match="one of the input files"):
        sl.write_files({path.name: Path.touch}, tmp_path, overwrite=True)


def test_results_match_after_worker_is_killed(cluster, mesh_directory):
    worker_pids, killed_pids = cluster.run(os.getpid), []

    def on_progress(stage, fraction):
        if stage == "Fitting" and fraction > 0 and not killed_pids:
            assert count_executed_tasks(cluster) > 16
            os.kill(pid := min(worker_pids.values()), signal.SIGKILL)
            killed_pids.append(pid)

    local = sl.build(mesh_directory, points=200)
    with sl.using_cluster(cluster.scheduler.address), sl.watched_by(sl.Watcher(on_progress)):
        remote = sl.build(mesh_directory, points=200)
        fits = sl.fit(remote, mesh_directory).fits
    assert killed_pids
    assert np.array_equal(remote.result().points, local.result().points)
    for remote_fit, local_fit in zip(fits, sl.fit(local, mesh_directory).fits, strict=True):
        assert (remote_fit.name, remote_fit.points) == (local_fit.name, pytest.approx(local_fit.points, abs=1e-6))


def test_choice_needed_propagates_from_worker(cluster, tmp_path):
    shape = make_perturbed_ellipsoids(1)["potato_0"]
    pair = np.vstack([shape.vertices, shape.vertices + 99]), np.vstack([shape.faces, shape.faces + len(shape.points)])
    write_mesh(tmp_path / "pair.ply", *pair)
    with sl.using_cluster(cluster.scheduler.address), pytest.raises(sl.ChoiceNeeded, match=r"pair\.ply") as raised:
        sl.load_cohort([tmp_path])
    assert raised.value.option == "component"


def test_invalid_scheduler_address_is_rejected(mesh_directory):
    with sl.using_cluster("nonsense://"), pytest.raises(sl.ShapelearnError, match="Cannot reach"):
        sl.prepare(mesh_directory)
