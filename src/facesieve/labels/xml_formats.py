"""Pascal VOC, dlib's imglab files, and CVAT's XML for images."""

import math
from pathlib import Path
from typing import Any

from lxml import etree

from facesieve.errors import LabelError
from facesieve.labels.entries import Annotation, Box, Entry, LabelSet
from facesieve.labels.keypoints import IBUG_POINTS
from facesieve.labels.values import (
    box_around,
    box_around_ellipse,
    box_around_turned,
    corner_box,
    is_set,
    number,
    numbers,
    plain_key,
    points_of,
    score_in,
    sized_box,
    stated_size,
)

type Element = Any
_CVAT_SHAPES = ("box", "polygon", "ellipse", "mask")


def _parse(path: Path) -> Element:
    # Entities stay unresolved, so that a label file cannot pull in other files.
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        raise LabelError(f"{path}, line {error.lineno}: not valid XML ({error.msg})") from None
    for element in root.iter("{*}*"):  # a namespace would hide every element from the searches below
        if element.tag.startswith("{"):
            element.tag = etree.QName(element).localname
    return root


def _place(path: Path, element: Element) -> str:
    return f"{path}, line {element.sourceline}"


def _text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def read_xml(path: Path, labels: LabelSet) -> None:
    root = _parse(path)
    readers = {"annotation": _read_voc, "dataset": _read_dlib, "annotations": _read_cvat}
    if root.tag not in readers:
        raise ValueError(f"neither Pascal VOC (<annotation>), dlib (<dataset>) nor CVAT (<annotations>): <{root.tag}>")
    readers[root.tag](path, root, labels)


def _voc_box(element: Element) -> Box:
    """VOC counts pixels from 1 and includes both ends. Tools that count from 0 write a 0 at the border."""
    left, top, right, bottom = corner_box(
        [element.findtext(f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax")]
    )
    if right <= left or bottom <= top:  # a stray click, not a face one pixel wide
        return left, top, right, bottom
    return max(left - 1, min(left, 0)), max(top - 1, min(top, 0)), right, bottom


def _read_voc(path: Path, root: Element, labels: LabelSet) -> None:
    if any(each.find("bndbox") is None for each in root.iterfind("object[polygon]")):
        raise ValueError("LabelMe's XML is not read; export it as Pascal VOC or COCO")
    entry = Entry(
        where=str(path),
        source=path,
        names=labels.names_for(path, _text(root, "filename")),
        image_folder=Path(_text(root, "path")).parent if _text(root, "path") else None,
        size=stated_size(_text(root, "size/width"), _text(root, "size/height")),
    )
    for element in root.iterfind("object"):
        with labels.at(_place(path, element)) as where:
            fields = {plain_key(child.tag): (child.text or "").strip() for child in element.iterfind("*")}
            for attribute in element.iterfind("attributes/attribute"):
                fields.setdefault(plain_key(_text(attribute, "name")), _text(attribute, "value"))
            annotation = Annotation(
                where=where,
                box=_voc_box(element),
                class_name=fields.get("name", ""),
                ignore=is_set(fields.get("difficult")),
                score=score_in(fields),
            )
            entry.annotations.append(annotation)
    labels.entries.append(entry)


def _read_dlib(path: Path, root: Element, labels: LabelSet) -> None:
    for image in root.iter("image"):
        with labels.at(_place(path, image)) as where:
            # dlib does not read the EXIF orientation.
            entry = Entry(where=where, source=path, names=[image.attrib["file"]], units="stored")
            for box in image.iterfind("box"):
                with labels.at(_place(path, box)) as where:
                    entry.annotations.append(_dlib_annotation(where, box))
            labels.entries.append(entry)


def _dlib_annotation(where: str, box: Element) -> Annotation:
    parts = sorted(box.iterfind("part"), key=lambda part: part.attrib["name"].zfill(3))
    points = [(part.attrib["x"], part.attrib["y"]) for part in parts]
    return Annotation(
        where=where,
        box=sized_box([box.attrib[name] for name in ("left", "top", "width", "height")]),
        class_name=_text(box, "label"),
        ignore=is_set(box.get("ignore")),
        points=points_of(points) if len(points) == IBUG_POINTS else None,
        score=score_in({plain_key(name): value for name, value in box.items()}),
    )


def _read_cvat(path: Path, root: Element, labels: LabelSet) -> None:
    if root.find("track") is not None:
        raise ValueError('"CVAT for video" is not read; export the task as "CVAT for images", with its frames')
    labels.declared_classes.update(_text(label, "name") for label in root.iterfind("meta//labels/label"))
    for image in root.iterfind("image"):
        with labels.at(_place(path, image)) as where:
            size = stated_size(image.get("width"), image.get("height"))
            entry = Entry(where=where, source=path, names=[image.attrib["name"]], size=size)
            for shape in image.iterchildren(*_CVAT_SHAPES):
                with labels.at(_place(path, shape)) as where:
                    entry.annotations.append(_cvat_annotation(where, shape))
            if next(image.iterchildren("points", "skeleton", "polyline", "cuboid"), None) is not None:
                labels.notice(entry.where, "CVAT's points, skeletons, lines and cuboids are left out")
            labels.entries.append(entry)


def _cvat_box(shape: Element) -> Box:
    def values(*names: str) -> list[float]:
        return numbers([shape.attrib[name] for name in names], len(names))

    degrees = number(shape.get("rotation", 0))
    if shape.tag == "polygon":
        return box_around(points_of([pair.split(",") for pair in shape.attrib["points"].split(";")]))
    if shape.tag == "ellipse":
        return box_around_ellipse(values("cx", "cy"), values("rx", "ry"), math.radians(degrees))
    if shape.tag == "mask":
        return sized_box(values("left", "top", "width", "height"))
    left, top, right, bottom = values("xtl", "ytl", "xbr", "ybr")
    return box_around_turned((left, top, right, bottom), degrees, pivot=((left + right) / 2, (top + bottom) / 2))


def _cvat_annotation(where: str, shape: Element) -> Annotation:
    fields = {plain_key(each.get("name", "")): (each.text or "").strip() for each in shape.iterfind("attribute")}
    return Annotation(
        where=where,
        box=_cvat_box(shape),
        class_name=shape.get("label", ""),
        ignore=is_set(fields.get("ignore")) or is_set(fields.get("difficult")),
        score=score_in(fields),
    )
