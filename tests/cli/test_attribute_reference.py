from tests.rig import attribute_reference


def test_the_reference_page_is_up_to_date():
    assert attribute_reference.PAGE.read_text() == attribute_reference.render(), "Run `make docs`."
