<?xml version="1.0" encoding="utf-8"?>
<resources>
  <color name="icon_background">#14532D</color>
</resources>
