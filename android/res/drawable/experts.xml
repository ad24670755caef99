<?xml version="1.0" encoding="utf-8"?>
<!-- Nine experts, two of them routed to. -->
<vector xmlns:android="http://schemas.android.com/apk/res/android"
    android:width="24dp" android:height="24dp" android:viewportWidth="24" android:viewportHeight="24">
  <path android:fillColor="#FFFFFF" android:pathData="M17,1h6v6h-6z M1,9h6v6h-6z"/>
  <path android:fillColor="#59FFFFFF"
      android:pathData="M1,1h6v6h-6z M9,1h6v6h-6z M9,9h6v6h-6z M17,9h6v6h-6z M1,17h6v6h-6z M9,17h6v6h-6z M17,17h6v6h-6z"/>
</vector>
