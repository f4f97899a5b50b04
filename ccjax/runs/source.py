"""Where a job's survey comes from: a file, the geometric channel, or the ray tracer."""

from dataclasses import replace

from ccjax.settings import Source
from ccjax.survey.readers.any_format import read_survey
from ccjax.survey.survey import Survey, check_size


def _every_slot(source: Source) -> Survey:
    data, scene, radio = source.data, source.scene, source.radio
    if data.path is not None:
        survey = read_survey(data.path, data, radio)
        check_size(data.path, survey.slots, survey.book.grid.pairs)
        return replace(survey, name=data.path)
    check_size("scene and radio", scene.routes * scene.slots, radio.pairs)
    if scene.name == "urban":
        from ccjax.survey.geometric import geometric_survey

        return geometric_survey(scene, source.geometric, radio)
    from ccjax.raytrace.survey import scene_survey

    return scene_survey(scene, radio)


def load_survey(source: Source) -> Survey:
    """The file at `data.path`, or else the scene's paths, at the tracking period."""
    survey = _every_slot(source)
    return survey.every(source.data.period_s) if source.data.period_s else survey
