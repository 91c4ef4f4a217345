from .model.arrays import Floats as Floats
from .model.arrays import Integers as Integers
from .model.arrays import Mask as Mask
from .model.beams import Beams as Beams
from .model.binning import Binning as Binning
from .model.errors import InputError as InputError
from .model.event_file import EventFile as EventFile
from .model.events import Events as Events
from .model.events import Origin as Origin
from .model.events import Side as Side
from .model.kinematics import Kinematics as Kinematics
from .model.learned import Learned as Learned
from .model.response import Counts as Counts
from .model.response import Response as Response
from .output.event_file import write as write
from .pipeline.reconstruction import reconstruct as reconstruct
from .pipeline.simulation import simulate as simulate
from .pipeline.sources import iterate as iterate
from .pipeline.sources import read as read
from .pipeline.training import Trained as Trained
from .pipeline.training import load_model as load_model
from .pipeline.training import train as train
from .plugin.hookspecs import Factories as Factories
from .plugin.hookspecs import Lazy as Lazy
from .plugin.hookspecs import hookimpl as hookimpl

__version__: str
