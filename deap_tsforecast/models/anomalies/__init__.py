"""Outliers and breaks: finding them, and taking them out of a series.

One idea finds both. Take the season and the drivers' effects out of the series, and compare what
follows each time with what came before it, over spans of 1, 2, 4, ... steps. A time is anomalous if
its change stands far above all but a few of the series' own. Spikes that recur therefore never do.
"""
