import sys
from threading import Event

import pytest

from driver import click_dialog_button
from shapelearn.compute.progress import Stage, record_compilation, report_progress
from shapelearn_app.state.worker import Job
from shapelearn_app.widgets.dialogs import ask_confirmation


def make_job(function, outcomes, **job_fields):
    return Job("Working", function, outcomes.append, outcomes.append, **job_fields)


def test_paused_job_does_not_block_during_compilation(driver):
    compiled_event, outcomes = Event(), []

    def compile_then_optimise():
        record_compilation()
        compiled_event.set()
        report_progress(Stage.OPTIMISING, 0)

    job = driver.window.worker.submit_job(make_job(compile_then_optimise, outcomes, is_paused=True))
    driver.wait_until(lambda: job.stage is Stage.OPTIMISING)
    assert compiled_event.is_set() and not outcomes
    job.is_paused = False
    driver.wait_until(lambda: outcomes == [None])


def test_worker_continues_after_job_raises_system_exit(driver):
    outcomes = []
    for function in (sys.exit, lambda: "next"):
        driver.window.worker.submit_job(make_job(function, outcomes))
    driver.wait_until(lambda: len(outcomes) == 2)
    assert isinstance(outcomes[0], SystemExit) and outcomes[1] == "next"


def test_closed_window_rejects_jobs(driver):
    driver.close_window()
    driver.window.worker.submit_job(make_job(lambda: None, []))
    queued_jobs = list(driver.window.worker.jobs)
    driver.window.worker.jobs.clear()
    assert not queued_jobs


@pytest.mark.parametrize(
    ("handlers", "expected_message"),
    [([], "Unexpected dialog"), ([lambda _: 1 / 0], "division by zero"), ([lambda _: None], "stayed open")],
)
def test_unhandled_dialog_is_closed_and_fails_test(driver, monkeypatch, handlers, expected_message):
    monkeypatch.setattr("driver.MAX_DIALOG_POLL_COUNT", 5)
    with driver.qtbot.captureExceptions() as exceptions, driver.expect_dialogs(*handlers):
        assert not ask_confirmation(driver.window, "Question", "Go on?")
    assert [expected_message in str(error) for _, error, _ in exceptions] == [True]
    monkeypatch.undo()
    with driver.expect_dialogs(click_dialog_button("Yes")):
        assert ask_confirmation(driver.window, "Question", "Go on?")
