"""The dashboard in headless Chromium."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright

from rows import QUICK, customers, readings
from server import Server, serve

PATIENCE_MS = 120_000
# Chromium resolves no name, so its own background services reach nothing.
NO_NAMES = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as tool:
        yield tool.chromium.launch(executable_path=shutil.which("chromium"), args=[NO_NAMES])


@pytest.fixture
def errors() -> list[str]:
    """What the console showed. A test removes those that it expects."""
    return []


@pytest.fixture
def page(browser: Browser, errors: list[str]) -> Iterator[Page]:
    hosts = set()
    with browser.new_context() as context:
        own = context.new_page()
        own.set_default_timeout(PATIENCE_MS)
        own.on("console", lambda line: line.type == "error" and errors.append(line.text))
        own.on("pageerror", lambda error: errors.append(str(error)))
        own.on("request", lambda request: hosts.add(request.url.split("/")[2]))
        yield own
        assert (errors, hosts) == ([], {own.url.split("/")[2]})


def predict_both_ways(page: Page, key: str = "") -> str:
    """Submits the form, runs its curl line, and returns the label on which they agree."""
    page.get_by_role("button", name="Predict").click()
    expect(page.locator("output h3")).to_be_visible()
    shown = page.locator("output").inner_text()
    line, settings = page.locator(".curl").inner_text(), {**os.environ, "LEARND_API_KEY": key}
    printed = subprocess.run(["sh", "-c", line], env=settings, capture_output=True, check=True)
    prediction = json.loads(printed.stdout)["predictions"][0]["churned"]
    assert f"churned: {prediction['label']}" in shown
    assert f"{max(prediction['probabilities'].values()):.1%}" in shown
    return prediction["label"]


def test_a_dropped_file_becomes_a_model_that_predicts(
    server: Server, page: Page, churn_csv: Path
) -> None:
    page.goto(server.url)
    box, session = page.locator(".drop").bounding_box(), page.context.new_cdp_session(page)
    place = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    data = {"items": [], "files": [str(churn_csv)], "dragOperationsMask": 1}
    for step in ["dragEnter", "dragOver", "drop"]:
        session.send("Input.dispatchDragEvent", {"type": step, "data": data, **place})
    expect(page.get_by_label("Model name")).to_have_value("churn")
    page.locator("[name=target]").fill("churned")
    page.get_by_role("button", name="Upload and train").click()

    expect(page.locator("header")).to_contain_text("predicts churned from 400 samples")
    for heading in ["Version 1", "ROC", "Confusion", "Columns that matter"]:
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    page.wait_for_load_state()
    for plan, tenure, label in [("free", "1", "yes"), ("it's new", "60", "no")]:
        page.locator("[data-column=plan]").fill(plan)
        page.locator("[data-column=tenure]").fill(tenure)
        assert predict_both_ways(page) == label


def test_the_loss_curve_moves_until_the_job_is_canceled(server: Server, page: Page) -> None:
    endless = {"epochs": 100_000, "validation_fraction": 0, "mlp": {"hidden": [128, 128]}}
    server.create("churn", ["churned"], customers(2000), plan=endless)
    page.goto(f"{server.url}/ui/models/churn")
    page.get_by_role("button", name="Train").click()
    curve = page.locator(".job figure svg").first
    for _ in range(2):
        before = curve.inner_html()
        expect(curve).not_to_have_js_property("innerHTML", before)
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator(".job")).to_have_count(0)
    assert [job["status"] for job in server.get("/v1/jobs").json()["jobs"]] == ["canceled"]


def test_an_older_version_can_be_activated(server: Server, page: Page) -> None:
    server.create("churn", ["churned"], customers(100))
    for _ in range(2):
        server.train("churn", QUICK)
    page.goto(f"{server.url}/ui/models/churn")
    page.get_by_role("button", name="Activate").click()
    expect(page.get_by_role("row", name="Version 1").locator(".chip")).to_have_text("active")
    assert server.get("/v1/models/churn").json()["active_version"] == 1


def test_a_key_signs_in(page: Page, errors: list[str], tmp_path: Path) -> None:
    with serve(tmp_path, key="test-key") as server:
        server.create("churn", ["churned"], customers(100))
        server.train("churn", QUICK)
        assert page.goto(f"{server.url}/ui/models/churn").status == 401
        page.get_by_label("Key").fill("wrong")
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("alert")).to_have_text("the key is wrong")
        page.get_by_label("Key").fill("test-key")
        with page.expect_navigation():
            page.get_by_role("button", name="Sign in").click()
        assert predict_both_ways(page, key="test-key") in ["yes", "no"]
        assert page.evaluate("document.cookie") == ""
    errors[:] = [line for line in errors if "status of 401" not in line]


def test_every_kind_of_page_fits_a_phone_in_light_and_dark(server: Server, page: Page) -> None:
    search = {"search": {"generations": 2, "population": 3}}
    headings = {"mlp": "ROC", "graph": "Evolved graph", "tsetlin": "Rules", "fuzzy": "Terms"}
    for engine in headings:
        server.create(engine, ["churned", "value"], customers(200))
        section = {"graph": search} if engine == "graph" else {}
        server.train(engine, {"engine": engine, "epochs": 3, **section})
    server.create("online", ["lamp"], readings(200), online=True, plan={"engine": "fuzzy"})
    pages = {f"/ui/models/{name}": heading for name, heading in headings.items()}
    pages |= {"/ui/models/online": "Learning online", "/": "Models"}

    page.set_viewport_size({"width": 360, "height": 740})
    for scheme in ["light", "dark"]:
        page.emulate_media(color_scheme=scheme)
        for path, heading in pages.items():
            page.goto(server.url + path)
            expect(page.get_by_role("heading", name=heading).first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
            text = page.evaluate(r"getComputedStyle(document.body).color.match(/\d+/g).map(Number)")
            assert min(text) > 160 if scheme == "dark" else max(text) < 96
