# frozen_string_literal: true

module Deflake
  module Leaks
    # I18n's locale, default locale and available locales.
    class Locale < SettingDetector
      private

      def kind = :locale

      # The writers would load every translation to check the locale, and so would `available_locales`.
      def settings
        @settings ||= Real.loaded("I18n")&.then do |i18n|
          {
            "I18n.locale" => [-> { i18n.config.locale }, ->(locale) { i18n.locale = locale }],
            "I18n.default_locale" => [-> { i18n.config.default_locale }, ->(locale) { i18n.default_locale = locale }],
            "I18n.available_locales" => [-> { available }, ->(locales) { i18n.available_locales = locales }]
          }
        end
      end

      # Putting back what the reader gave sets the list to what it would be anyway.
      def quiet?(state, old, _new)
        backend = I18n::Config.class_variable_defined?(:@@backend) && I18n::Config.class_variable_get(:@@backend)
        state == "I18n.available_locales" && old == Fingerprint.of(nil) && backend.respond_to?(:initialized?) &&
          backend.initialized? && backend.available_locales == available
      end

      def available
        config = I18n::Config
        config.class_variable_get(:@@available_locales) if config.class_variable_defined?(:@@available_locales)
      end
    end
  end
end
