from lpsdsl.api.model import Fit as Fit
