import pytest

from seqwgan._evaluation import classifier, detection, evaluate, timegan


@pytest.fixture(autouse=True)
def quick_judges(request, monkeypatch):
    """Every judge trains for only a moment, except in the slow tests."""
    if request.node.get_closest_marker("slow"):
        return
    for name in ("DISCRIMINATIVE_STEPS", "PREDICTIVE_STEPS"):
        monkeypatch.setattr(timegan, name, 3)
    for name in ("MIN_STEPS", "MAX_STEPS"):
        monkeypatch.setattr(classifier, name, 40)
    monkeypatch.setattr(detection, "ROUNDS", dict.fromkeys(detection.ROUNDS, 3))
    monkeypatch.setattr(evaluate, "MIN_SAMPLES", 100)


@pytest.fixture
def no_report(monkeypatch):
    """Drawing the plots takes longer than all the rest of a small evaluation."""
    monkeypatch.setattr(evaluate, "_write_report", lambda *arguments: None)
