"""A baseline that forecasts each step directly, plus the effects of calendars and drivers."""
