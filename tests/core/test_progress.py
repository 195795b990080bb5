from langscout.core.progress import show_progress


def test_progress_without_a_terminal_is_whole_lines(capsys, monkeypatch):
    times = iter([0, 10, 40, 50, 80])
    monkeypatch.setattr("langscout.core.progress.monotonic", lambda: next(times))
    with show_progress("Training", "step") as report_progress:
        for completed in 1, 2, 3, 4:
            report_progress(completed, 8)
    assert capsys.readouterr().err == (
        "Training:  25% 2/8 [00:40<02:00, 20.00s/step]\n"
        "Training:  50% 4/8 [01:20<01:20, 20.00s/step]\n"
    )


def test_short_operation_prints_nothing(capsys):
    with show_progress("Training", "step") as report_progress:
        report_progress(1, 1)
    assert capsys.readouterr().err == ""
