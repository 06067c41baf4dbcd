"""Uses the pages that heap_formats_test.sh has made, with mouse and keyboard. The argument names
one of the sets of checks at the end."""
import json
import pathlib
import re
import sys

from browser import Browser

WIDTHS = 1280, 700, 390


def equal(got, wanted):
    assert got == wanted, f"got {got!r}, not {wanted!r}"


def shows(page, selector, part):
    texts = page.texts(selector)
    assert any(part in text for text in texts), f"{part!r} is not in {selector}: {texts!r}"


def column(page, number):
    return page.texts(f"td:nth-child({number})")


def search(page, text):
    page.press("/", *text[:2])
    page.call("Input.insertText", text=text[2:])
    equal(page.evaluate("document.activeElement.value"), text)


def focused(page):
    return page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.textContent")


def crumbs(page):
    return page.texts("#crumbs button")


def box(name):
    return f'.cell[aria-label*="{name},"]'


def can_be_seen(page, selector):
    """In the window, and under nothing else."""
    assert page.evaluate(f"""[...document.querySelectorAll('{selector}')].every(element => {{
        const {{ left, top, bottom }} = element.getBoundingClientRect();
        return [top + 2, bottom - 2].every(y => element.contains(document.elementFromPoint(left + 3, y)));
        }})"""), f"{selector} is covered"


def findings_open_the_page(page):
    page.open("deep.html", height=700)
    findings = [record for record in map(json.loads, pathlib.Path("deep.json").read_text().splitlines())
                if record["type"] == "finding"]
    first = findings[0]
    equal(page.texts(".finding h3"), [finding["message"] for finding in findings])
    equal(page.texts(".finding[open] .evidence li"), first["evidence"].split("\n"))
    equal(page.texts(".finding[open] .advice"), ["To do: " + first["advice"]])
    equal(page.texts(".finding[open] .command code"),
          [f"rootscan {command} deep.core {first['address']}" for command in ("show", "why")])
    equal(page.texts(".warning"), [])
    can_be_seen(page, ".finding[open] :is(h3, .advice)")
    page.click(".finding[open] button", "Show in the chart")
    equal(page.evaluate("location.hash"), f"#zoom={first['path']}")
    shows(page, "#caption", "registry->way_down_from_level_11->")
    can_be_seen(page, ".cell")
    page.click(".finding:not([open]) summary")
    equal(len(page.texts(".finding[open] .advice")), 2)


def chart_is_to_scale(page):
    page.open("shop.html")
    drawn, real = page.evaluate("""[
        document.querySelector('.cell[aria-label*="Order,"]').offsetWidth / byId('chart').offsetWidth,
        audit.types.find(type => type.name === 'Order').retained_bytes / summary.bytes]""")
    assert abs(drawn - real) < 0.01, (drawn, real)


def mouse_zooms(page):
    page.open("shop.html")
    page.hover(box("Order"))
    shows(page, "#tooltip", "20,000 blocks")
    page.click(box("Order"))
    below = ["amounts: std::vector storage<long int>", "address: std::string text"]
    equal(page.texts(".cell code")[1:], below)
    equal(column(page, 1), below)
    page.hover(".cell", "address")
    assert re.match(r"order_cache.*address$", page.texts("#tooltip p")[0])
    page.click("#crumbs button", "order_cache")
    equal(crumbs(page), ["heap", "order_cache"])
    page.click("#tabs button", "Owners")
    page.click("td button", "catalogue")
    equal(crumbs(page), ["heap", "catalogue"])


def keyboard_zooms(page):
    page.open("shop.html")
    page.press("/", "Tab", "ArrowDown", "ArrowRight")
    shows(page, "#tooltip", "recent_searches")
    page.press("Enter", "ArrowDown", "Enter")
    equal(len(crumbs(page)), 3)
    page.press("Escape", "ArrowUp")
    equal(crumbs(page), ["heap", "recent_searches"])
    assert focused(page).startswith("recent_searches,")
    page.press("Home")
    equal(crumbs(page), ["heap"])
    page.press("2", "ArrowRight", "Tab", "Enter")
    equal(page.evaluate("location.hash"), "#tab=types&sort=type")
    equal(focused(page), "Type")


def escape_works_everywhere(page):
    page.open("deep.html", fragment="#search=entry")
    page.press("n")
    depth = page.evaluate("tree.zoomed().depth")
    for selector in "#theme", "summary", "#crumbs button", "#tabs button", "th button", "td button":
        page.evaluate(f"document.querySelector('{selector}').focus()")
        page.press("Escape")
        depth -= 1
        equal(page.evaluate("[tree.zoomed().depth, document.activeElement === document.body]"), [depth, False])
    page.evaluate("document.activeElement.blur()")
    page.press("Escape", "/", "Escape")
    equal(page.evaluate("[tree.zoomed().depth, byId('search').value]"), [depth - 1, ""])
    page.press("/", "Escape")
    equal(page.evaluate("tree.zoomed().depth"), depth - 2)
    page.open("deep.html", fragment="#search=entry")
    page.press("Escape")
    equal(page.texts("#matches, .unmatched"), [""])


def tables_sort_and_search(page):
    page.open("shop.html", fragment="#tab=owners")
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
    equal(page.texts("mark"), ["Invoice"])
    page.click("#findings button", "leaked")
    equal(column(page, 1) + column(page, 2), ["billing::Invoice", "56 B"])


def the_address_holds_the_view(page):
    def seen():
        return [crumbs(page), page.evaluate("byId('search').value"), page.texts("[aria-selected=true]"),
                page.evaluate("document.querySelector('th[aria-sort]').outerHTML"), column(page, 1)]

    page.open("shop.html")
    views = [seen()]
    for step in (lambda: page.click(box("Order")), lambda: page.click("#tabs button", "Types"),
                 lambda: page.click("th button", "Own"), lambda: search(page, "std:: <")):
        step()
        assert seen() not in views
        views.append(seen())
    link = page.evaluate("location.hash")
    page.load("Page.reload")
    equal(seen(), views[-1])
    for view in reversed(views[:-1]):
        page.travel(-1)
        equal(seen(), view)
    page.travel(2)
    equal(seen(), views[2])
    page.open("shop.html", fragment=link)
    equal(seen(), views[-1])
    can_be_seen(page, ".cell")
    page.open("shop.html", fragment="#zoom=99999.x.%&tab=constructor&sort=-none&other")
    equal(seen(), views[0])


def search_lights_and_counts(page):
    page.open("deep.html")
    search(page, "level_2->way_down_from_level_1->entries")  # only a trail has this, and no box of it is drawn
    equal(page.texts("#matches"), ["1 match, 7.6 MiB"])
    equal(page.texts(".match"), [])
    shows(page, ".holds-match.deeper", "1 match")
    equal(len(page.texts(".unmatched[aria-label*=connection_pool]")), 2)
    page.press("Enter")
    equal(page.texts(".match code"), ["entries: entry"])
    page.press("Escape")
    search(page, "stern_region")
    equal(page.texts("#matches"), ["2 matches, 12.0 MiB"])
    is_legible(page)
    page.press("Enter", "Enter")
    equal(page.texts("#matches"), ["2 of 2 matches"])
    page.press("Escape")
    search(page, "(none")
    equal(page.texts("#matches"), ["No match in the chart"])


def the_trail_stays_readable(page):
    for width in WIDTHS:
        page.open("deep.html", width=width, height=500, fragment="#search=entries")
        page.press("n")
        equal(crumbs(page), ["heap", "registry", "… 10 more", "way_down_from_level_2", "way_down_from_level_1", "entries"])
        can_be_seen(page, "#crumbs button, .cell")
        page.evaluate("scrollTo(0, 1e6)")
        can_be_seen(page, "#crumbs button")
        page.click("#crumbs button", "more")
        equal(len(set(crumbs(page))), 15)
        can_be_seen(page, "#crumbs button")


def names_can_be_told_apart(page):
    for width in WIDTHS:
        page.open("deep.html", width=width)
        labels = sorted(page.texts(".cell[aria-label^=connection_pool] code"))
        assert "east" in labels[0] and "west" in labels[1], labels
        assert all("…" in label or label.endswith("_pending_replies") for label in labels), labels
        equal(page.evaluate("""[...document.querySelectorAll('.cell > *, td.name')]
            .filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"""), [])
        shows(page, "td.name", "connection_pool_of_the_western_region_pending_replies")
    is_legible(page)


def leaks_have_the_charts_names(page):
    page.open("deep.html", fragment="#tab=leaks")
    names = column(page, 1)
    equal(names, ["328-byte block [........]", "text"])
    equal(column(page, 7)[1], '"' + "x" * 64 + '"...')
    assert column(page, 7)[0].endswith("...")
    page.click("#tabs button", "Tree")
    page.click("td button", "leaked")
    equal(column(page, 1), names)


def is_legible(page):
    """In both schemes, with the findings open and a tooltip up."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.hover(".cell[role]")
    for dark in "true", "false":
        page.evaluate(f"setDark({dark})")
        equal(page.legibility()["faults"], [])


def every_tint_is_legible(page):
    page.open("shop.html", width=700, fragment="#tab=owners")
    page.evaluate("""for (const tint of [GREY, RED, ...PALETTE]) for (const shade of [0, 4]) {
        const cell = tinted(make('div.cell.shared', 'box'), tint);
        cell.style.setProperty('--shade', shade);
        byId('chart').prepend(cell); }""")
    is_legible(page)


def text_stays_text(page):
    markup = "</script><img src=x onerror=alert(1)><!--"
    page.open("odd.html", width=390)
    shows(page, "#findings h3", markup)
    equal(page.texts("#process"), [r"</title>;\x0a\xff<b>"])
    shows(page, ".command code", r"why 'it'\''s.core' 0x")
    shows(page, "td", r"/café \xe2\x80\x8b; 12")
    page.hover(".cell", markup)
    shows(page, "#tooltip", markup)
    page.click("#tabs button", "Leaks")
    shows(page, "td", "</script><script>alert(")
    equal(page.evaluate("document.querySelectorAll('img, b, script').length"), 2)
    is_legible(page)


def small_owners_can_be_reached(page):
    page.open("crowd.html")
    shows(page, ".finding.leak", "leak")
    page.click("#tabs button", "Owners")
    equal(len(column(page, 1)), 50)
    shows(page, "#panel p", "Smaller owners keep")
    page.click("#panel p button", "Show all")
    assert len(column(page, 1)) > 200
    for _ in range(6):
        if page.texts("#caption") == [""]:
            page.click('.cell[aria-level="2"]:is([aria-label*=" smaller,"], [aria-label*="<<"])')
    shows(page, "#caption", "mapping /")
    page.press("Escape")
    page.click('.cell[aria-label*=" smaller,"]')
    trail = crumbs(page)
    page.load("Page.reload")
    equal(crumbs(page), trail)
    page.click("#tabs button", "Leaks")
    shows(page, "#panel p", "smaller groups hold")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def odd_answers_are_plain(page):
    page.open("corrupt.html")
    shows(page, "#incomplete", "This report is incomplete")
    shows(page, "#incomplete li", "the heap is corrupt")
    shows(page, ".caveat", "more than the whole heap")
    shows(page, "#findings", "No cause stands out in what could be checked")
    is_legible(page)
    page.open("empty.html")
    shows(page, "#findings", "No block was found")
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


CHECKS = {
    "shop": (chart_is_to_scale, mouse_zooms, keyboard_zooms, tables_sort_and_search,
             the_address_holds_the_view, every_tint_is_legible, follows_the_color_scheme),
    "deep": (findings_open_the_page, escape_works_everywhere, search_lights_and_counts,
             the_trail_stays_readable, names_can_be_told_apart, leaks_have_the_charts_names),
    "odd": (text_stays_text, small_owners_can_be_reached, odd_answers_are_plain),
}

with Browser() as browser:
    for check in CHECKS[sys.argv[1]]:
        check(browser)
        was_quiet(browser)
    if sys.argv[1] == "shop":
        a_changed_or_short_page_shows_no_figures(browser)
