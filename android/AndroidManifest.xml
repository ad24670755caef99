<?xml version="1.0" encoding="utf-8"?>
<!-- tools/release adds the version. -->
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="app.bigmoe">
  <uses-sdk android:minSdkVersion="29" android:targetSdkVersion="34"/>
  <uses-permission android:name="android.permission.INTERNET"/>
  <uses-permission android:name="android.permission.WAKE_LOCK"/>
  <uses-permission android:name="android.permission.POST_NOTIFICATIONS"/>
  <uses-permission android:name="android.permission.FOREGROUND_SERVICE"/>
  <uses-permission android:name="android.permission.FOREGROUND_SERVICE_DATA_SYNC"/>

  <!-- An app may run a program only from its extracted libraries. -->
  <application
      android:label="BigMoe"
      android:icon="@mipmap/icon"
      android:theme="@android:style/Theme.DeviceDefault.DayNight"
      android:allowBackup="false"
      android:extractNativeLibs="true"
      android:networkSecurityConfig="@xml/network">
    <activity
        android:name=".MainActivity"
        android:exported="true"
        android:launchMode="singleTop"
        android:windowSoftInputMode="adjustResize"
        android:configChanges="orientation|screenSize|smallestScreenSize|screenLayout|keyboard|keyboardHidden|navigation|uiMode">
      <intent-filter>
        <action android:name="android.intent.action.MAIN"/>
        <category android:name="android.intent.category.LAUNCHER"/>
      </intent-filter>
    </activity>
    <service
        android:name=".ServerService"
        android:exported="false"
        android:stopWithTask="true"
        android:foregroundServiceType="dataSync"/>
  </application>
</manifest>
