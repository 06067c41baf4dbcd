"""Uses the pages that heap_formats_test.sh has made, with mouse and keyboard."""
import pathlib

from browser import Browser


def equal(got, wanted):
    assert got == wanted, f"got {got!r}, not {wanted!r}"


def shows(page, selector, part):
    texts = page.texts(selector)
    assert any(part in text for text in texts), f"{part!r} is not in {selector}: {texts!r}"


def column(page, number):
    return page.texts(f"td:nth-child({number})")


def search(page, text):
    page.press("/", *text)
    equal(page.evaluate("document.activeElement.value"), text)


def first_screen_names_the_variable(page):
    page.open("shop.html", height=700)
    shows(page, "h1", "order_cache keeps 5.")
    shows(page, "#verdict", "global in libshop.so")
    shows(page, "#verdict", "20,000 × Order")
    shows(page, ".command", "rootscan why shop.core 0x")
    shows(page, "#memory", "reachable")
    equal(page.texts(".warning"), [])
    assert page.evaluate("byId('chart').getBoundingClientRect().bottom < innerHeight")


def chart_is_to_scale(page):
    page.open("shop.html")
    drawn, real = page.evaluate("""[
        document.querySelector('.cell[aria-label^="Order,"]').offsetWidth / byId('chart').offsetWidth,
        audit.types.find(type => type.name === 'Order').retained_bytes / summary.bytes]""")
    assert abs(drawn - real) < 0.01, (drawn, real)


def mouse_zooms(page):
    page.open("shop.html")
    page.hover('.cell[aria-label^="Order,"]')
    shows(page, "#tooltip", "20,000 blocks under order_cache")
    page.click('.cell[aria-label^="Order,"]')
    equal(page.texts(".cell code"), ["Order", "long int[]", "char[]"])
    page.click("#crumbs button", "order_cache")
    equal(page.texts("#crumbs button"), ["heap", "order_cache"])
    page.click("td button", "catalogue")
    equal(page.texts("#crumbs button"), ["heap", "catalogue"])


def keyboard_zooms(page):
    page.open("shop.html")
    page.press("Tab", "Tab", "Tab", "Tab", "Tab", "Tab", "ArrowDown", "ArrowRight")
    shows(page, "#tooltip", "recent_searches")
    page.press("Enter", "ArrowDown", "Enter")
    equal(len(page.texts("#crumbs button")), 3)
    page.press("Escape")
    equal(page.texts("#crumbs button"), ["heap", "recent_searches"])
    page.press("Home")
    equal(page.texts("#crumbs button"), ["heap"])


def tables_sort_and_search(page):
    page.open("shop.html")
    equal(column(page, 1)[0], "order_cache")
    page.click("th button", "Owner")
    equal(column(page, 1)[0], "catalogue")
    page.click("#tabs button", "Types")
    page.click("th button", "Blocks")
    counts = [int(text.replace(",", "")) for text in column(page, 5)]
    equal(counts, sorted(counts, reverse=True))
    page.click("th button", "Blocks")
    equal(column(page, 5)[0], "1")
    search(page, "INVOICE")
    equal(column(page, 1), ["billing::Invoice"])
    shows(page, ".cell.unmatched", "order_cache")
    page.click("#verdict button", "leaked")
    equal(column(page, 1) + column(page, 2), ["billing::Invoice", "56 B"])


def text_stays_text(page):
    markup = "</script><img src=x onerror=alert(1)><!--"
    page.open("odd.html")
    equal(page.texts("h1 code"), [markup])
    equal(page.texts("#process"), [r"</title>;\x0a\xff<b>"])
    shows(page, ".command", r"why 'it'\''s.core' 0x")
    shows(page, "td", r"/café \xe2\x80\x8b; 12")
    page.hover(".cell", markup)
    shows(page, "#tooltip", markup)
    page.click("#tabs button", "Leaks")
    shows(page, "td", "</script><script>alert(")
    equal(page.evaluate("document.querySelectorAll('img, b, script').length"), 2)


def small_owners_can_be_reached(page):
    page.open("crowd.html")
    shows(page, "h1", "Leaks hold")
    equal(len(column(page, 1)), 50)
    shows(page, "#panel p", "Smaller owners keep")
    page.click("#panel p button", "Show all")
    assert len(column(page, 1)) > 200
    for _ in range(4):
        page.click('.cell[aria-level="2"]:is([aria-label*=" smaller,"], [aria-label*="<<"])')
    shows(page, "#crumbs [aria-current]", "mapping /")
    page.click("#tabs button", "Leaks")
    shows(page, "#panel p", "smaller groups hold")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def odd_answers_are_plain(page):
    page.open("corrupt.html")
    shows(page, "#incomplete", "This report is incomplete")
    shows(page, "#incomplete li", "the heap is corrupt")
    shows(page, ".caveat", "more than the whole heap")
    page.open("empty.html")
    shows(page, "h1", "No block was found")
    equal(page.texts(".cell, .warning"), [])


def follows_the_color_scheme(page):
    background = "getComputedStyle(document.body).backgroundColor"
    page.open("shop.html", scheme="light")
    light = page.evaluate(background)
    page.open("shop.html", scheme="dark")
    assert page.evaluate(background) != light
    page.click("#theme")
    equal(page.evaluate(background), light)


def was_quiet(page):
    """No error, no breach of the policy, and no request but that for the page."""
    equal(page.seen("Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening"), [])
    equal(len(page.seen("Network.requestWillBeSent")), 1)


def a_changed_or_short_page_shows_no_figures(page):
    whole = pathlib.Path("shop.html").read_text()
    for text in whole.replace("'use strict';", ""), whole[:whole.index('{"type":"path"')]:
        pathlib.Path("broken.html").write_text(text)
        page.open("broken.html")
        shows(page, ".warning", "cannot be shown")
        equal(page.texts("#report"), [])


with Browser() as browser:
    for check in (first_screen_names_the_variable, chart_is_to_scale, mouse_zooms, keyboard_zooms,
                  tables_sort_and_search, text_stays_text, small_owners_can_be_reached,
                  odd_answers_are_plain, follows_the_color_scheme):
        check(browser)
        was_quiet(browser)
    a_changed_or_short_page_shows_no_figures(browser)
