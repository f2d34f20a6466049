"""What a survey's design changes in the figures and tests of a fit."""
