struct halo { double north, south, east, west; };
struct strip { int length; double cells[64]; struct halo *halo; };

double stencil_step(struct strip *strip);
