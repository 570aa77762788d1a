"""Layers and their thread pools in processes that `multiprocessing` starts with fork."""

import multiprocessing
import threading
import time

import convc
import numpy as np
import pytest

# Python warns about every fork of a process that has threads.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

TIMEOUT_SECONDS = 60
INPUT = np.random.default_rng(1).random((1, 64, 64, 8), dtype=np.float32)


def make_layer(filter_count=8):
    return convc.Conv2D("input=1x64x64x8", np.ones((1, 1, 8, filter_count), np.float32), threads=2)


def check_output(layer):
    np.testing.assert_allclose(layer(INPUT)[..., 0], INPUT.sum(axis=-1), rtol=1e-5)


def run_in_forked_child(function):
    process = multiprocessing.get_context("fork").Process(target=function)
    process.start()
    process.join(TIMEOUT_SECONDS)
    exit_code = process.exitcode
    process.kill()
    assert exit_code == 0


def test_child_runs_inherited_and_new_layers():
    layer = make_layer()
    check_output(layer)
    time.sleep(0.2)  # until the workers sleep

    def check_both_layers():
        check_output(layer)
        check_output(make_layer(filter_count=3))

    run_in_forked_child(check_both_layers)
    check_output(layer)


def test_child_runs_a_layer_that_another_thread_was_running():
    layer = make_layer()
    stop_event = threading.Event()

    def run_until_stopped():
        while not stop_event.is_set():
            layer(INPUT)

    thread = threading.Thread(target=run_until_stopped)
    thread.start()
    try:
        for _ in range(10):
            run_in_forked_child(lambda: check_output(layer))
    finally:
        stop_event.set()
        thread.join()


def test_child_compiles_a_layer_while_another_thread_was_compiling():
    thread = threading.Thread(target=lambda: [make_layer(filter_count) for filter_count in (17, 18)])
    thread.start()
    time.sleep(0.1)
    try:
        run_in_forked_child(lambda: check_output(make_layer(filter_count=5)))
    finally:
        thread.join()
