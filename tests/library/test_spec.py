import pytest

from vinebench.errors import UserError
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
    assert [study.recipe_of(model).lr for model in study.models] == [study.recipe.lr, 0.005]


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
        ("models: [{name: cgnet, recipe: {step: 4}}]", "cgnet: Unknown key 'step'. Did you mean 'steps'"),
        ("models: [{name: cgnet, pretraned: no}]", "Did you mean 'pretrained'"),
        ("models: [cgnet]\nmethods: [pseudo-label]", "Did you mean 'pseudolabel'"),
        ("models: [cgnet]\nrecipe: papre", "Did you mean 'paper'"),
        ("models: [cgnet]\nselect_by: iou", "Did you mean 'miou'"),
        ("extends: quik", "Did you mean 'quick'"),
        ("models:\n  - unet: resnet18", "Write 'unet:resnet18', with no space"),
        ("models: [cgnet]\nmodels: [lednet]", "'models' is given twice"),
        ("models: [cgnet, {name: cgnet, pretrained: no}]", "listed twice"),
        ("models: []", "at least one"),
        ("models: [cgnet]\nrecipe: {steps: 0}", "recipe.steps"),
        ("models: [cgnet", "not valid YAML"),
        ("", "key: value"),
        (STUDY.encode("cp1252"), "Save it as UTF-8"),
        ("a: &a [*a, *a]", "expands to more than"),
    ],
)
def test_a_mistake_is_named_with_its_fix(load, content, message):
    with pytest.raises(UserError, match=message):
        load(content)


def test_options_replace_settings_and_keep_those_of_listed_models(load):
    study = load(STUDY).overridden(models="CGNet, lednet", methods="Plain", seeds="7", steps=3, name=None)
    assert (study.name, study.methods, study.seeds) == ("été", ("plain",), (7,))
    assert [(study.recipe_of(model).lr, study.recipe_of(model).steps) for model in study.models] == [
        (0.005, 3),
        (study.recipe.lr, 3),
    ]


def test_a_study_extends_a_preset(load):
    study = load("extends: paper\nrecipe: {lr: auto}\npretrained: false")
    assert (study.name, study.recipe.schedule, study.recipe.lr, len(study.models)) == ("été", "paper", "auto", 23)


def test_a_model_can_have_a_named_recipe_of_its_own(load):
    study = load("models: [{name: cgnet, recipe: {base: paper, lr: 0.01}}]")
    recipe = study.recipe_of(study.models[0])
    assert (recipe.schedule, recipe.crop, recipe.lr) == ("paper", None, 0.01)


def test_only_the_paper_preset_selects_on_the_test_set():
    assert [name for name, path in PRESETS.items() if load_study(path).selected_on_test] == ["paper"]


def test_steps_follow_the_number_of_labels(load):
    recipe = load("models: [cgnet]\nrecipe: {steps_per_image: 10}").recipe
    assert [recipe.fitted(images).steps for images in (3, 60, 5000)] == [400, 600, 2500]
