<?xml version="1.0" encoding="utf-8"?>
<adaptive-icon xmlns:android="http://schemas.android.com/apk/res/android">
  <background android:drawable="@color/icon_background"/>
  <foreground>
    <inset android:drawable="@drawable/experts" android:inset="27%"/>
  </foreground>
</adaptive-icon>
