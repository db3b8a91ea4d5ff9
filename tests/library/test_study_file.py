import pytest

from vinebench.errors import UserError
from vinebench.study.recipe import Recipe
from vinebench.study.study_file import PRESETS, find_study, load_study

STUDY = "data: données/vigne\nmodels:\n  - Unet:ResNet18\n  - name: cgnet\n    recipe: {lr: 5e-3}\nseeds: [1, 2]\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "été.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_study(find_study(str(tmp_path / "été.yaml")))

    return load


def test_a_study_file_is_read_relative_to_its_folder(load, tmp_path):
    study = load(STUDY)
    assert (study.name, study.data, study.seeds) == ("été", str(tmp_path / "données/vigne"), (1, 2))
    assert [model.name for model in study.models] == ["unet:resnet18", "cgnet"]
    assert [study.recipe_of(model).lr for model in study.models] == [Recipe().lr, 0.005]


@pytest.mark.parametrize(
    "saved", [STUDY.encode("utf-8-sig"), STUDY.replace("\n", "\r\n").encode("utf-8-sig"), STUDY.encode("utf-16")]
)
def test_a_file_saved_on_windows_is_the_same_study(load, saved):
    assert load(saved) == load(STUDY)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("modles: [cgnet]", "Did you mean 'models'"),
        ("models: [cgnet]\nrecipe: {batchsize: 4}", "recipe: Unknown key 'batchsize'. Did you mean 'batch_size'"),
        ("models: [{name: cgnet, recipe: {step: 4}}]", "cgnet: recipe: Unknown key 'step'. Did you mean 'steps'"),
        ("models: [{name: cgnet, pretraned: no}]", "Did you mean 'pretrained'"),
        ("models: [cgnet]\nmethods: [pseudo-label]", "Did you mean 'pseudolabel'"),
        ("models: [cgnet]\nrecipe: papre", "Did you mean 'paper'"),
        ("models: [cgnet]\nselect_by: iou", "Did you mean 'miou'"),
        ("extends: quik", "Did you mean 'quick'"),
        ("models:\n  - unet: resnet18", "Write 'unet:resnet18', with no space"),
        ("models: [cgnet]\nmodels: [lednet]", "'models' is given twice"),
        ("models: []", "at least one"),
        ("models: [cgnet]\nrecipe: {steps: 0}", "recipe.steps: Give a number of at least 1, not 0"),
        ("models: [cgnet]\nrecipe: {lr: [0.1, 5]}", "recipe.lr: Give a number of at most 1 or 'auto', not 5.$"),
        ("models: [cgnet]\nrecipe:\n  lr: 0,001", "not '0,001'. Write numbers as in 0.5"),
        ("models: [cgnet]\nrecipe: {lr: []}", "list for `lr` is empty"),
        (
            "models: [cgnet]\nrecipe: {class_weights: [1, -3]}",
            "recipe.class_weights: Give a number of at least 0, not -3",
        ),
        ("models: [cgnet]\nrecipe: {rotation: yes}", "recipe.rotation: Give a number, not 'true'"),
        ("models: [cgnet]\nsteps: 100", "`steps` is a setting of the recipe"),
        ("models: [{name: cgnet, lr: 0.1}]", "`lr` is a setting of the recipe"),
        ("models: [cgnet]\nname: no", "put such a word in quotes"),
        ("models: [cgnet]\nfolds: 1", "folds: Give a number of at least 2, not 1"),
        ("models: [cgnet]\nlabels: [8, half]", "labels: Give a whole number, not 'half'"),
        ("models: [cgnet]\nselect_by: precision", "would pick a poor model"),
        ("extends: paper\nfolds: 5", "has no `folds`"),
        ("extends: paper\nlabels: [8]", "would also mean shorter training"),
        (f"models: [cgnet]\nrecipe: {{steps: {[*range(1, 99)]}, crop: {[*range(32, 99)]}}}", "the limit is 1,000"),
        ("models: [cgnet]\nrecipe:\n\tlr: 1", "line 3 has a tab"),
        ('models: [cgnet]\ndata: "C:\\Users"', "backslash"),
        ("seeds: 1", "models: This is missing"),
        ("models: [cgnet", "not valid YAML"),
        ("", "key: value"),
        (STUDY.encode("cp1252"), "Save it as UTF-8"),
        ("a: &a [*a, *a]", "expands to more than"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, content, message):
    with pytest.raises(UserError, match=message):
        load(content)


def test_dates_and_padded_numbers_are_read_as_they_were_meant(load):
    study = load(
        "models: [cgnet]\nname: 2024-05-01\nseeds: [010]\nrecipe: {steps: 0100}\nstart_from: 012345670123\nfolds:"
    )
    assert (study.name, study.seeds, study.start_from, study.folds) == ("2024-05-01", (10,), "012345670123", None)
    assert study.recipe_of(study.models[0]).steps == 100


def test_options_replace_settings_and_keep_those_of_listed_models(load):
    study = load(STUDY).overridden(models="CGNet, lednet", methods="Plain", seeds="7", steps=3, name=None)
    assert (study.name, study.methods, study.seeds) == ("été", ("plain",), (7,))
    assert [(study.recipe_of(model).lr, study.recipe_of(model).steps) for model in study.models] == [
        (0.005, 3),
        (Recipe().lr, 3),
    ]


def test_a_study_extends_a_preset(load):
    study = load("extends: paper\nrecipe: {lr: auto}\npretrained: false")
    recipe = study.recipe_of(study.models[0])
    assert (study.name, recipe.schedule, recipe.lr, len(study.models)) == ("été", "paper", "auto", 23)


def test_a_model_can_have_a_named_recipe_of_its_own(load):
    study = load("models: [{name: cgnet, recipe: {base: paper, lr: 0.01}}]")
    recipe = study.recipe_of(study.models[0])
    assert (recipe.schedule, recipe.crop, recipe.lr) == ("paper", None, 0.01)


def test_only_the_paper_preset_selects_on_the_test_set():
    assert [name for name, path in PRESETS.items() if load_study(path).selected_on_test] == ["paper"]


def titles(study):
    return [model.title for model in study.lineup().everyone]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("models: [cgnet]\nrecipe: {lr: [1e-3, 0.004]}", ["cgnet@lr=0.001", "cgnet@lr=0.004"]),
        ("models: [cgnet]\nrecipe: {lr: [0.001, 1e-3], crop: [64]}", ["cgnet"]),
        ("models: [cgnet, {name: cgnet, pretrained: no}]", ["cgnet", "cgnet@pretrained=false"]),
        ("models: [cgnet, {name: CGNet, recipe: {freeze: 0}}]", ["cgnet"]),
        ("models: [cgnet, {name: cgnet, variant: slow, recipe: {lr: 0.0001}}]", ["cgnet", "cgnet@slow"]),
        ("models: [cgnet, {name: cgnet, recipe: paper}]", ["cgnet", "cgnet@base=paper"]),
        ("models: [cgnet]\nrecipe: {class_weights: [1, 3]}", ["cgnet"]),
        (
            "models: [cgnet]\nrecipe: {class_weights: [balanced, [1, 3], null]}",
            ["cgnet@class_weights=balanced", "cgnet@class_weights=1/3", "cgnet@class_weights=none"],
        ),
        (
            "models: [{name: cgnet, recipe: {crop: [64, 96]}}, {name: lednet, recipe: {lr: auto}}]\n"
            "recipe: {lr: [0.1, 0.2]}",
            [*(f"cgnet@crop={crop}+lr={lr}" for lr in (0.1, 0.2) for crop in (64, 96)), "lednet"],
        ),
    ],
)
def test_variants_are_named_by_the_settings_in_which_they_differ(load, content, expected):
    assert titles(load(content)) == expected


def test_a_stored_variant_has_its_network_and_its_recipe(load):
    stored = load("models: [cgnet]\nteachers: [{name: lednet, recipe: {crop: 32}}]\nrecipe: {crop: [64, 96]}").stored()
    assert [(model.name, model.network, stored.recipe_of(model).crop) for model in stored.models] == [
        ("lednet", "lednet", 32),
        ("cgnet@crop=64", "cgnet", 64),
        ("cgnet@crop=96", "cgnet", 96),
    ]
    assert stored.teachers == ("lednet",)


def test_options_pick_variants_and_leave_the_teachers(load):
    study = load("models: [cgnet]\nteachers: [{name: lednet, recipe: {steps: 9}}]\nrecipe: {steps: [10, 20]}")
    assert titles(study.overridden(models="fpenet")) == ["lednet", "fpenet@steps=10", "fpenet@steps=20"]
    assert titles(study.overridden(models="cgnet@steps=20", teachers=[])) == ["cgnet@steps=20"]
    short = study.overridden(steps=3)
    assert {model.title: short.recipe_of(model).steps for model in short.lineup().everyone} == {"lednet": 3, "cgnet": 3}
    with pytest.raises(UserError, match="no variant 'cgnet@steps=30'"):
        study.overridden(models="cgnet@steps=30")


def test_options_add_to_the_recipe_and_may_be_any_key(load):
    study = load("models: [cgnet]\nrecipe: {crop: 64}").overridden(recipe={"lr": 0.5}, labels="16, 8, All", folds="3")
    assert (study.recipe, study.labels, study.folds) == ({"crop": 64, "lr": 0.5}, (8, 16), 3)
    with pytest.raises(UserError, match="Did you mean 'seeds'"):
        study.overridden(seed=3)


def test_an_export_to_start_from_is_relative_to_the_file(load, tmp_path):
    study = load("models: [{name: cgnet, start_from: 123456789012}, lednet]\nstart_from: model")
    assert (study.start_from, study.models[0].start_from) == (str(tmp_path / "model"), "123456789012")
    assert study.overridden(start_from=tmp_path).start_from == str(tmp_path)
