from shapelearn.errors import InvalidParameterError, Remedy, ShapelearnError
from shapelearn_app.widgets.text import format_error


def test_invalid_parameter_is_named_by_its_control_label():
    error = InvalidParameterError("remove_size", 3, expected="True or False")
    assert format_error(error) == "“Size” must be True or False; got 3."


def test_remedies_without_a_control_are_omitted():
    remedies = Remedy("select fewer files", "pattern"), Remedy("use one thread", "threads", 1), Remedy("free memory")
    lines = format_error(ShapelearnError("The input is too large.", *remedies)).splitlines()
    assert lines == ["The input is too large.", "Select fewer files (see “File pattern”).", "Free memory."]


def test_message_that_resembles_a_flag_is_unchanged():
    message = "Cannot read the file. Its name is --draft."
    assert format_error(ShapelearnError(message)) == message
