"""What an operator does on any page."""


def press(page, button):
    page.get_by_role("button", name=button, exact=True).click()
    page.wait_for_load_state()


def field(page, name):
    return page.locator(f'[name="{name}"]')


def marked(page):
    """The name and the text of each field that is marked as wrong."""
    page.locator("[aria-invalid]").first.wait_for()
    return {it.get_attribute("name"): it.input_value() for it in page.locator("[aria-invalid]:visible").all()}


def order(page, card, button, **typed):
    page.goto("/groups/web/orders")
    form = page.locator(f"#{card}")
    for name, value in typed.items():
        field(form, name).fill(value)
    form.get_by_role("button", name=button, exact=True).click()
    return page.locator("#confirmation")
