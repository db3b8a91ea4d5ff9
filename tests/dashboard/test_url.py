"""The URL is the one source of truth for a visitor's choices."""

import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import (
    choose,
    drop_down,
    follow,
    lacks,
    open_page,
    query_of,
    settle,
    shows,
    visit,
    wait_for_query,
)
from tests.reporting.studies import AWKWARD_NAME, FakeStudy


def test_a_new_study_is_announced_and_does_not_take_over(page, served):
    FakeStudy("being read", models=1).save(served.ledger)
    visit(page, served.address)
    wait_for_query(page, study="being read")
    assert page.evaluate("history.length") == 2  # The blank tab, and this page.
    FakeStudy("<b>newer</b>", models=1).save(served.ledger)
    shows(page, "A new study has started: <b>newer</b>")
    open_page(page, "scores")
    expect(drop_down(page, "Study")).to_have_value("being read")
    page.get_by_role("link", name="<b>newer</b>").click()
    expect(drop_down(page, "Study")).to_have_value("<b>newer</b>")
    lacks(page, "A new study")


def test_back_undoes_one_choice_or_one_change_of_page(page, served):
    FakeStudy("another", models=1).save(served.ledger)
    visit(page, served.address, "scores", study=AWKWARD_NAME)
    choices = [
        ("Label set", "labelset", {"OSO": "OSO", "BLDO": "BLDO"}),
        ("Metric", "metric", {"Dice": "dice", "mIoU": "miou"}),
        ("Study", "study", {"another": "another", AWKWARD_NAME: AWKWARD_NAME}),
    ]
    for label, key, options in choices:
        for option, value in options.items():
            choose(page, label, option)
            wait_for_query(page, **{key: value})
            settle(page)
        first = next(iter(options))
        page.go_back()
        expect(drop_down(page, label)).to_have_value(first)
        open_page(page, "ranking")
        expect(drop_down(page, label)).to_have_value(first)
        assert query_of(page)[key] == options[first]
        page.go_back()
        settle(page, "Scores")
    open_page(page, "trial")  # This page adds its trial to the URL.
    page.wait_for_url("**trial=*")
    page.go_back()
    settle(page, "Scores")
    page.reload()
    shows(page, "Dice of each class")


def test_a_link_shows_its_own_trial_or_says_that_it_cannot(page, served):
    dropped, current = served.old.trials[0], served.study.steps("fpn:resnet18", "pseudolabel", "OSO")
    visit(page, served.address, "trial", study=AWKWARD_NAME, trial=dropped.id)
    shows(page, f"--trial {dropped.id}", "A later run dropped", "From earlier data")
    follow(page, "trial", study=AWKWARD_NAME.upper(), labelset="oso", model="FPN:ResNet18", method="Pseudolabel")
    shows(page, f"--trial {current.id}")
    lacks(page, "Unknown")
    wait_for_query(page, study=AWKWARD_NAME, labelset="OSO", trial=current.id)
    choose(page, "Label set", "BLDO")
    shows(page, f"--trial {served.study.steps('fpn:resnet18', 'pseudolabel').id}")
    choose(page, "Model", "deeplabv3plus")
    shows(page, f"--trial {served.study.steps('deeplabv3plus:resnet18', 'pseudolabel').id}")
    follow(page, "trial", study=AWKWARD_NAME, model="contextnet", method="plain", seed=0)
    shows(page, f"--trial {dropped.id}")
    follow(page, "predictions", study=AWKWARD_NAME, trials=[dropped.id, "gone"])
    shows(page, "worst first for contextnet", "The link's trial 'gone' is not among these results")
    for key, kind in (("model", "model"), ("trial", "trial"), ("labelset", "label set"), ("study", "study")):
        follow(page, "trial", **{"study": AWKWARD_NAME, key: "<b>x"})
        shows(page, f"Unknown {kind} '<b>x'", "This page shows")
        assert query_of(page)[key] == "<b>x"
    open_page(page, "scores")
    lacks(page, "Unknown")


@pytest.mark.parametrize("width", [390, 1440])
def test_another_page_starts_at_its_top_and_with_its_own_metric(page, served, width):
    page.set_viewport_size({"width": width, "height": 600})
    visit(page, served.address, "scores", study=AWKWARD_NAME)
    shows(page, "MSA of each class")
    main = page.get_by_test_id("stMain")
    assert main.evaluate("main => { main.scrollTo(0, 400); return main.scrollTop }") == 400
    if width < 768:
        page.get_by_test_id("stExpandSidebarButton").click()
    open_page(page, "ranking")
    expect(drop_down(page, "Metric")).to_have_value("mIoU")
    expect(main).to_have_js_property("scrollTop", 0)
    expect(page.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", str(width < 768).lower())


def test_a_page_that_is_opened_right_after_back_keeps_the_urls_choices(page, served):
    visit(page, served.address, "scores", study=AWKWARD_NAME, labelset="BLDO", metric="dice")
    page.get_by_role("navigation").get_by_role("link", name="Ranking").wait_for()
    page.evaluate("""() => {
        const link = document.querySelector('nav.pages a[href^="./ranking"]');
        history.pushState({}, "", location.href.replace("BLDO", "OSO").replace("&metric=dice", ""));
        dispatchEvent(new PopStateEvent("popstate"));
        link.click();
    }""")
    settle(page, "Ranking")
    assert query_of(page) == {"study": AWKWARD_NAME, "labelset": "OSO"}


def test_a_study_that_began_before_the_tab_was_opened_is_not_announced(page, served):
    visit(page, served.address, "dataset", study=AWKWARD_NAME, labelset="BLDO")
    FakeStudy("already there", models=1).save(served.ledger)
    page.reload()
    settle(page)
    FakeStudy("later", models=1).save(served.ledger)
    shows(page, "A new study has started: later.")
