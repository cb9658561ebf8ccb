"""The schedule, and the settings of the two modes. They were chosen on the choosing split."""

from facesieve.training.learned.assembly import Gate, ModePlan
from facesieve.training.learned.schedule import FavourHardFaces, Mine, Sift, Step, Train
from facesieve.training.learned.tree import TreePlan

START = "8ef0fd9:src/facesieve/models/default.facesieve"
"""The weights that training goes on from, in git's words. The model card lists the photos that they learnt from."""

SCHEDULE: list[Step] = [
    Mine("blocks", min_faces=(15,)),
    Sift(),
    FavourHardFaces(),
    Train("close", steps=9000, rate=6e-4, keep=0.4),
    Train("parts", steps=8000, rate=8e-4),
    Train("blocks", steps=7000, rate=6e-4, keep=0.4),
    Train("screen", steps=7000, rate=6e-4, keep=0.4),
]

FAST = ModePlan(
    search="blocks",
    tree=TreePlan(upright_pass_rate=0.004, turned_pass_rate=0.002),
    gates=(
        Gate(name="screen", weights=(2, 1), threshold=-0.7, merge_overlap=0.55),
        Gate(name="close", weights=(0, 1, 1), threshold=-1.5, skip_from=4.5),
    ),
    min_face=24,
)

THOROUGH = ModePlan(
    search="blocks",
    tree=TreePlan(upright_pass_rate=0.012, turned_pass_rate=0.003),
    gates=(
        Gate(name="screen", weights=(2, 1), threshold=-1.5, merge_overlap=0.55),
        Gate(name="close", weights=(0, 1, 1), threshold=-2.5, skip_from=4.5),
    ),
    close_up_sizes=(1.3, 1.65, 2.1),
    close_up_margin=1.1,
    min_face=12,
)

FACES_FOR_SVMS = 6000
EVIDENCE = ("tree", "screen", "close", "parts")
CONTEXT = ("own", "company", "inside", "around")
FAST_SET_WEIGHTS = {"turned": -1.7}
THOROUGH_SET_WEIGHTS = {"turned": -1.0, "dwarfs": -2.0}
"""In place of fitted weights of the context. Fitted on photos that are nearly all upright, "turned" would bury the
faces of one that lies on its side. "dwarfs" keeps a photo with faces in it from being taken for one close-up, which is
too rare to sway the fit, and would have `blur` cover all of it."""
FALSE_ALARMS = 0.08
"""The most a megapixel of photos without a face, at the threshold 0.5 of the fast mode."""
LEAST_CONTRAST = 110
