"""Face regions in an XMP packet, as the Metadata Working Group's guidelines 2.0 lay them down.

A region is its centre and sides, in fractions of the photo as it is stored: before the EXIF orientation is applied.
"""

import copy
import math
from contextlib import suppress
from typing import Any

import numpy as np
from lxml import etree

from facesieve.geometry.poses import areas_of, intersections
from facesieve.images.coordinates import stored_size, to_stored
from facesieve.jobs.exports.lines import MEASURES, Line, picked

type Element = Any

OWN_NAMESPACE = "urn:facesieve:xmp:1.0/"
_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
    "facesieve": OWN_NAMESPACE,
}
_EMPTY_PACKET = f'<x:xmpmeta xmlns:x="adobe:ns:meta/">\n <rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/>\n</x:xmpmeta>'
_SAME_FACE_SHARE = 0.5
"""Two regions show one face if this much of the smaller lies in the larger. Programs draw them at different sizes."""
_ASPECT_TOLERANCE = 0.02


def _tag(name: str) -> str:
    prefix, local_name = name.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local_name}"


def _parse(packet: bytes) -> Element:
    try:
        root = etree.fromstring(packet, etree.XMLParser(resolve_entities=False, strip_cdata=False))
    except etree.XMLSyntaxError as error:
        raise ValueError(f"it is not valid XML ({error.msg})") from None
    if next(root.iter(_tag("rdf:RDF")), None) is None:
        raise ValueError("it is not XMP")
    return root


def _first(element: Element, name: str) -> Element:
    """The first element of that name at any depth, or None."""
    return next(element.iter(_tag(name)), None)


def _field(structure: Element, name: str) -> str | None:
    """A simple field, which RDF allows as an attribute or as an element, at any depth."""
    for element in structure.iter("{*}*"):
        if element.tag == _tag(name):
            return element.text
        if _tag(name) in element.attrib:
            return element.get(_tag(name))
    return None


def _add_structure(parent: Element, name: str, fields: dict[str, object]) -> Element:
    """Append a structure with these simple fields. Prefixes that the packet has already are used again."""
    wanted = {each.split(":")[0] for each in (name, *fields)}
    declared = parent.nsmap.values()
    missing = {prefix: _NAMESPACES[prefix] for prefix in sorted(wanted) if _NAMESPACES[prefix] not in declared}
    structure = etree.SubElement(parent, _tag(name), {_tag("rdf:parseType"): "Resource"}, nsmap=missing)
    for field, value in fields.items():
        etree.SubElement(structure, _tag(field)).text = str(value)
    return structure


def _add_description(root: Element) -> Element:
    """Append a block for more properties. All blocks of a packet must say that they are about the same thing."""
    earlier = _first(root, "rdf:Description")
    about = "" if earlier is None else earlier.get(_tag("rdf:about"), "")
    return etree.SubElement(_first(root, "rdf:RDF"), _tag("rdf:Description"), {_tag("rdf:about"): about}, _NAMESPACES)


def new_packet(embedded: bytes | None) -> bytes:
    """A sidecar with the regions of the photo's own XMP, if any: libraries let a sidecar's list replace that one."""
    root = _parse(_EMPTY_PACKET.encode())
    with suppress(ValueError):
        regions = _first(_parse(embedded.rstrip(b"\0")), "mwg-rs:Regions") if embedded else None
        if regions is not None:
            _add_description(root).append(copy.deepcopy(regions))
    return etree.tostring(root)


def _region_list(root: Element, size: tuple[int, int]) -> Element:
    """The packet's list of regions, made if there is none. `size` is the photo's, as stored."""
    width, height = size
    regions = _first(root, "mwg-rs:Regions")
    if regions is None:
        regions = _add_structure(_add_description(root), "mwg-rs:Regions", {})
    stated_width = float(_field(regions, "stDim:w") or 0) or width
    stated_height = float(_field(regions, "stDim:h") or 0) or height
    if not math.isclose(stated_width / stated_height, width / height, rel_tol=_ASPECT_TOLERANCE):
        raise ValueError(
            f"its regions are for an image of {stated_width:g}x{stated_height:g}, "
            f"and the photo is stored as {width}x{height}"
        )

    # RDF has a second form of a structure, with its fields in a nested block.
    fields = next(regions.iterchildren(_tag("rdf:Description")), regions)
    if fields is regions and regions.get(_tag("rdf:parseType")) != "Resource":
        raise ValueError("its regions are not a structure")
    if _first(fields, "mwg-rs:AppliedToDimensions") is None:
        dimensions = {"stDim:w": width, "stDim:h": height, "stDim:unit": "pixel"}
        _add_structure(fields, "mwg-rs:AppliedToDimensions", dict(dimensions))
    region_list = _first(fields, "mwg-rs:RegionList")
    if region_list is None:
        region_list = etree.SubElement(fields, _tag("mwg-rs:RegionList"))
    items = next(region_list.iterchildren(_tag("rdf:Bag"), _tag("rdf:Seq")), None)
    return etree.SubElement(region_list, _tag("rdf:Bag")) if items is None else items


def _known_faces(region_list: Element) -> np.ndarray:
    """(n, 4) corners, in fractions, of the regions that are faces."""
    boxes = []
    for region in region_list.iterchildren(_tag("rdf:li")):
        if (_field(region, "mwg-rs:Type") or "Face").strip() == "Face":
            x, y, width, height = (float(_field(region, f"stArea:{name}") or 0) for name in "xywh")
            boxes.append((x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    return np.reshape(boxes, (-1, 4))


def with_faces(packet: bytes, line: Line, orientation: int) -> bytes | None:
    """The packet with a region for each of a photo's faces that it lacks, or None if it lacks none.

    Raises:
        ValueError: the packet cannot be added to safely.
    """
    displayed_size = (line["width"], line["height"])
    size = stored_size(displayed_size, orientation)
    root = _parse(packet)
    region_list = _region_list(root, size)

    corners = np.reshape([face["box"] for face in line["faces"]], (-1, 2, 2))
    boxes = np.sort(to_stored(corners, orientation, displayed_size) / size, axis=1).reshape(-1, 4)
    known = _known_faces(region_list)
    smaller_areas = np.minimum(areas_of(boxes)[:, None], areas_of(known))
    is_new = ~(intersections(boxes, known) > _SAME_FACE_SHARE * smaller_areas).any(1)
    if not is_new.any():
        return None
    for index in np.flatnonzero(is_new):
        _add_region(region_list, boxes[index], line["faces"][index])
    # Only the regions' block: spaces between elements mean nothing, but elsewhere the file should stay as it was.
    regions = _first(root, "mwg-rs:Regions")
    etree.indent(regions, space=" ", level=len(list(regions.iterancestors())))
    return etree.tostring(root.getroottree(), encoding="utf-8") + b"\n"


def _add_region(region_list: Element, box: np.ndarray, face: Line) -> None:
    left, top, right, bottom = box
    area = {"x": (left + right) / 2, "y": (top + bottom) / 2, "w": right - left, "h": bottom - top}
    area_fields: dict[str, object] = {f"stArea:{name}": f"{value:.7f}" for name, value in area.items()}
    region = _add_structure(region_list, "rdf:li", {"mwg-rs:Type": "Face"})
    _add_structure(region, "mwg-rs:Area", area_fields | {"stArea:unit": "normalized"})
    measures = {f"facesieve:{name.title()}": value for name, value in picked(face, MEASURES).items()}
    _add_structure(region, "mwg-rs:Extensions", measures)
