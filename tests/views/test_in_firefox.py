from tests.server.running import tracegrade
from tests.views.firefox import firefox
from tests.views.running import ui, write_shop


def test_the_app_and_the_report_work_in_firefox(tmp_path, tmp_path_factory):
    tracegrade("grade", "shop.json", "--html", "report.html", cwd=write_shop(tmp_path))
    with ui(tmp_path) as app, firefox(tmp_path_factory.mktemp("profile")) as tab:
        tab.open(app.link)
        tab.shows("#totals", "120 runs")
        assert tab.evaluate("document.querySelector('.column i').offsetHeight") > 0
        for path in ("/problems", "/changes"):
            tab.open(app.origin + path)
            tab.shows(".cards", "find_order")
        tab.open(f"{app.origin}/runs?q=warehouse")
        tab.type("jb")
        tab.shows("#drawer .labels", "review: bad")

        tab.open((tmp_path / "report.html").as_uri())
        tab.evaluate("document.getElementById('theme').click()")
        tab.type('/"left the warehouse"')
        tab.shows("#matches", "1 of 120")
        tab.reload()
        tab.shows("#cases > [open] .agent", "It left the warehouse yesterday.")
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(15, 18, 23)"
        assert tab.errors == []
