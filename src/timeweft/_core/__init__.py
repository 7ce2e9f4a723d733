"""The steps that all calls share: check the series, make the axis, plan the columns, fill, wrap."""
