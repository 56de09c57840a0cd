import gc

import pytest
from PySide6.QtCore import QCoreApplication, QEvent
from PySide6.QtWidgets import QApplication

from cohorts import make_study
from driver import Driver
from shapelearn_app.main import create_application
from shapelearn_app.state.preferences import Preferences


@pytest.fixture(scope="session")
def qapp():
    return QApplication.instance() or create_application()


@pytest.fixture
def driver(qtbot, tmp_path):
    """Yield a `Driver` of a new window. The test fails if the window leaks a thread or a widget."""
    window_driver = Driver(qtbot, Preferences(tmp_path / "home"))
    yield window_driver
    window_driver.close_window()
    assert not window_driver.window.worker.isRunning()
    window_driver.window.deleteLater()
    QCoreApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    assert [widget for widget in QApplication.topLevelWidgets() if widget.isVisible()] == []


@pytest.fixture(params=["open", "surface"])
def kind(request):
    return request.param


@pytest.fixture
def loaded_driver(driver, kind, tmp_path):
    """Return the driver with an open study of six shapes that has no model."""
    driver.drop_paths(make_study(kind, path=tmp_path / "six.shapelearn").path)
    return driver


@pytest.fixture
def built_driver(driver, kind, tmp_path):
    """Return the driver with an open study of six shapes that has a finished model."""
    study = make_study(kind, path=tmp_path / "six.shapelearn")
    study.run()
    driver.drop_paths(study.path)
    return driver
